// Poolwright manages the worker node pools of existing Kubernetes clusters.
package main

import (
	"os"

	"github.com/poolwright/poolwright/internal/cli"
)

func main() {
	limitGarbage()
	os.Exit(cli.Main(os.Args[0], os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
