package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// A large cluster's objects live for the whole run. By default Go would let as much garbage again pile up beside them.
const (
	headroomBytes = 40 << 20
	minGCPercent  = 10
)

// limitGarbage has the collector run sooner as the heap grows, unless the user has chosen with GOGC.
func limitGarbage() {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(int(min(max(100*headroomBytes/(live[0].Value.Uint64()+1), minGCPercent), 100)))
	// The next collection frees this object, and so calls us again.
	runtime.AddCleanup(new(*int), func(struct{}) { limitGarbage() }, struct{}{})
}
