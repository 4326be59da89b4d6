package main

import (
	"io"
	"os"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"

	"github.com/caracal-proxy/caracal/internal/config"
	"github.com/caracal-proxy/caracal/server/verify"
)

func verifyCommand() *cobra.Command {
	command := &cobra.Command{Use: "verify", Short: "Scan the shards for misplaced rows and for global copies that differ", Args: cobra.NoArgs}
	return withConfig(command, func(cfg *config.Config, _ []string) error {
		var terminal io.Writer
		if isatty.IsTerminal(os.Stderr.Fd()) {
			terminal = os.Stderr
		}
		return verify.Run(command.Context(), cfg, os.Stdout, terminal)
	})
}
