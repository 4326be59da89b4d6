// Caracal is a sharding proxy that makes many MySQL servers look like one.
package main

import (
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/caracal-proxy/caracal/internal/config"
	"github.com/caracal-proxy/caracal/server"
	"github.com/caracal-proxy/caracal/server/check"
)

// version is set by the Makefile.
var version = "dev"

func main() {
	root := &cobra.Command{
		Use:          "caracal",
		Short:        "Caracal makes many MySQL servers look like one",
		SilenceUsage: true,
	}
	root.AddCommand(serveCommand(), checkCommand(), locateCommand(), verifyCommand(), versionCommand())
	if root.Execute() != nil {
		os.Exit(1)
	}
}

// withConfig gives a command the --config flag, and runs it on the loaded file.
func withConfig(command *cobra.Command, run func(*config.Config, []string) error) *cobra.Command {
	path := command.Flags().StringP("config", "c", "config.toml", "the configuration `FILE`")
	command.RunE = func(_ *cobra.Command, args []string) error {
		cfg, err := config.Load(*path)
		if err != nil {
			return err
		}
		return run(cfg, args)
	}
	return command
}

func serveCommand() *cobra.Command {
	command := &cobra.Command{Use: "serve", Short: "Run the proxy", Args: cobra.NoArgs}
	return withConfig(command, func(cfg *config.Config, _ []string) error {
		stop := make(chan os.Signal, 1)
		signal.Notify(stop, os.Interrupt, syscall.SIGTERM)
		log := newLogger(&cfg.Server)
		s, err := server.Start(cfg, log)
		if err != nil {
			return err
		}
		log.Info("stopping", "signal", (<-stop).String())
		return s.Stop()
	})
}

func checkCommand() *cobra.Command {
	command := &cobra.Command{Use: "check", Short: "Check the configuration, the servers and the shards' schemas", Args: cobra.NoArgs}
	return withConfig(command, func(cfg *config.Config, _ []string) error { return check.Run(command.Context(), cfg, os.Stdout) })
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(*cobra.Command, []string) {
			fmt.Printf("caracal %s (%s, %s/%s)\n", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
		},
	}
}

func newLogger(cfg *config.Server) *slog.Logger {
	options := &slog.HandlerOptions{Level: cfg.LogLevel}
	if cfg.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}
