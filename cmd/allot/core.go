package main

import (
	"context"
	"fmt"
	"net"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/allot-scheduler/allot/core/config"
	"github.com/allot-scheduler/allot/core/server"
	"github.com/allot-scheduler/allot/internal/release"
)

type coreFlags struct{ config, listen, http string }

func newCoreCommand() *cobra.Command {
	var flags coreFlags
	command := &cobra.Command{
		Use:   "core",
		Short: "Run the core, which makes every decision",
		Long: `Run the core. Shims connect to it, tell it what they see and carry out what it decides.

It stores nothing, and may start before or after its shims. It follows its configuration file:
a change takes effect within two seconds, and a bad one leaves the last good one in force.`,
		Example: `  # With no configuration, each namespace gets a queue of its own
  allot core

  allot core --config allot.yaml --listen 127.0.0.1:9410 --http 127.0.0.1:9411`,
		Args: cobra.NoArgs,
	}
	command.Flags().StringVar(&flags.config, "config", "", "the configuration `file`")
	command.Flags().StringVar(&flags.listen, "listen", defaultCoreAddress, "loopback `host:port` for shims and queries")
	command.Flags().StringVar(&flags.http, "http", "127.0.0.1:9411", "`host:port` for /metrics, /healthz and /readyz; empty for none")
	newLog := logFlags(command)
	command.RunE = func(command *cobra.Command, _ []string) error { return runCore(command.Context(), flags, newLog()) }
	return command
}

func runCore(ctx context.Context, flags coreFlags, log *zap.Logger) (err error) {
	cfg := config.Default()
	var watcher *config.Watcher
	if flags.config != "" {
		if watcher, cfg, err = config.Watch(flags.config); err != nil {
			return err
		}
	}
	address, err := loopback(flags.listen)
	if err != nil {
		return exitError{fmt.Errorf("--listen: %w", err), exitUsage}
	}
	listener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer listener.Close()

	core := server.New(cfg, log)
	tasks, ctx := errgroup.WithContext(ctx)
	if flags.http != "" {
		probes, err := net.Listen("tcp", flags.http)
		if err != nil {
			return fmt.Errorf("--http: %w", err)
		}
		log.Info("serving metrics and probes", zap.Stringer("address", probes.Addr()))
		tasks.Go(func() error { return serveHTTP(ctx, probes, core.Handler()) })
	}
	if watcher != nil {
		// Nothing waits for this at the end, since a read from a file system that hangs cannot be interrupted.
		go watcher.Run(ctx, time.Tick(time.Second), core.Reload)
	}
	log.Info("serving shims and queries", zap.Stringer("address", listener.Addr()), zap.String("release", release.Version()))
	tasks.Go(func() error { return core.Serve(ctx, listener) })
	return tasks.Wait()
}

// loopback refuses any other address, because whoever can connect can take a partition over.
func loopback(address string) (*net.TCPAddr, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	if !resolved.IP.IsLoopback() {
		return nil, fmt.Errorf("%q is not a loopback address, and the core does not authenticate its clients; use one such as %s", address, defaultCoreAddress)
	}
	return resolved, nil
}
