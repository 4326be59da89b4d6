package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/caracal-proxy/caracal/internal/config"
	"github.com/caracal-proxy/caracal/server/verify"
)

func locateCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "locate DB.TABLE KEY...", Short: "Print the shard of each key, or - if it has none", Args: cobra.MinimumNArgs(2),
		Example: "  caracal locate shop.customers 7 42\n  caracal locate shop.customers -- -7",
	}
	return withConfig(command, func(cfg *config.Config, args []string) error {
		return verify.Locate(command.Context(), cfg, args[0], args[1:], os.Stdout)
	})
}
