package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/caracal-proxy/caracal/internal/mycat"
)

func importCommand() *cobra.Command {
	var options mycat.Options
	command := &cobra.Command{
		Use: "import-mycat DIR", Short: "Print the configuration that matches Mycat's conf directory", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			result, err := mycat.Import(args[0], options)
			if err != nil {
				return err
			}
			fmt.Fprintln(os.Stderr, "Dropped, or changed in meaning:")
			for _, line := range result.Report {
				fmt.Fprintln(os.Stderr, "-", line)
			}
			_, err = fmt.Print(result.TOML)
			return err
		},
	}
	flags := command.Flags()
	flags.StringVar(&options.Version, "mycat-version", "", "the `RELEASE` that placed the rows, such as 1.6.7.6 (default: from version.txt)")
	flags.StringVar(&options.TimeZone, "time-zone", "", "the `ZONE` of Mycat's JVM, such as Asia/Shanghai (default: from wrapper.conf)")
	flags.StringVar(&options.FileEncoding, "file-encoding", "", "the `CHARSET` of Mycat's JVM, such as GBK (default: from wrapper.conf)")
	flags.Uint32Var(&options.SequenceGap, "sequence-gap", 0, "the `NUMBER` of ids of each file sequence to leave to a Mycat that goes on running")
	return command
}
