"""Runs a program, and writes what it cost to a file as JSON.

Usage: measure.py FILE PROGRAM [ARGUMENT...]
The exit status is the program's.

The kernel starts a child's peak memory at its parent's, so a large test process cannot measure a child itself.
The CPU time covers the program and the children that it waited for, and the peak is that of the largest of them.
"""

import json
import os
import sys
import time

if __name__ == "__main__":
    started = time.monotonic()
    _, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
    cost = {
        "seconds": time.monotonic() - started,
        "cpuSeconds": usage.ru_utime + usage.ru_stime,
        "peakBytes": usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024),
    }
    with open(sys.argv[1], "w") as file:
        json.dump(cost, file)
    sys.exit(os.waitstatus_to_exitcode(status))
