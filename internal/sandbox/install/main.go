// Install fetches the programs that the tests need, so that a slow download or
// a password prompt comes before them rather than in their midst.
package main

import (
	"fmt"
	"os"

	"github.com/caracal-proxy/caracal/internal/sandbox"
)

func main() {
	if err := install(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func install() error {
	if _, err := sandbox.Tool("cc", "build-essential"); err != nil { // for the race detector
		return err
	}
	if _, err := sandbox.Tool("sysbench", "sysbench"); err != nil {
		return err
	}
	programs, err := sandbox.Install(sandbox.DefaultFlavor())
	if err == nil {
		fmt.Println("Testing against", programs.Server)
	}
	return err
}
