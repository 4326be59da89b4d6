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
	// The race detector needs cc.
	for _, tool := range [][2]string{{"cc", "build-essential"}, {"sysbench", "sysbench"}, {"haproxy", "haproxy"}, {"mariadb-dump", "mariadb-client"}} {
		if _, err := sandbox.Tool(tool[0], tool[1]); err != nil {
			return err
		}
	}
	programs, err := sandbox.Install(sandbox.DefaultFlavor())
	if err == nil {
		fmt.Println("Testing against", programs.Server)
	}
	return err
}
