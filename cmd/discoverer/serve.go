package main

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"
	"gopkg.in/natefinch/lumberjack.v2"

	"paperclip-discoverer/extension"
	"paperclip-discoverer/internal/agent"
	"paperclip-discoverer/internal/autostart"
	"paperclip-discoverer/internal/config"
	"paperclip-discoverer/internal/launcher"
	"paperclip-discoverer/internal/memory"
	"paperclip-discoverer/internal/statedir"
)

func serveCommand() *cobra.Command {
	var listen string
	var example, logFile, quietRefusal bool
	cmd := &cobra.Command{
		Use:     "serve",
		GroupID: groupAgent,
		Short:   "Run the agent in the foreground",
		Example: `  discoverer serve --example
  discoverer serve --listen 127.0.0.1:4000`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			home, err := statedir.FindHome()
			if err != nil {
				return err
			}
			options := agent.Options{Home: home, Page: extension.StatusPage(), Ready: func(url string) { printStarted(cmd.OutOrStdout(), url, example) }}
			if listen != "" {
				if options.Listen, err = config.ParseListen(listen); err != nil {
					return fmt.Errorf("--listen: %w", err)
				}
			}
			if example {
				self, err := os.Executable()
				if err != nil {
					return err
				}
				options.Children = []launcher.Spec{{Name: "text-stats", Command: []string{self, "example-service"}, Env: agent.ChildEnv()}}
			}
			log := cmd.ErrOrStderr()
			if logFile {
				log = openLog(home)
			}
			options.Log = slog.New(slog.NewTextHandler(log, nil))
			memory.TuneGC()
			// Survive a closed stdout. signal.Ignore would do too, but children would inherit it.
			signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
			err = agent.Serve(cmd.Context(), options)
			if err != nil && quietRefusal {
				options.Log.Error("the agent cannot start", "error", err)
				return nil
			}
			return err
		},
	}
	cmd.Flags().StringVar(&listen, "listen", "", "listen on `ADDR` in place of the config's address (default "+config.DefaultListen+")")
	cmd.Flags().BoolVar(&example, "example", false, "also launch text-stats, a small service to try calls on")
	cmd.Flags().BoolVar(&logFile, "log-file", false, "log to agent.log in the state folder")
	cmd.Flag("log-file").Hidden = true
	cmd.Flags().BoolVar(&quietRefusal, autostart.QuietRefusalFlag, false, "exit with status 0 when the agent cannot start")
	cmd.Flag(autostart.QuietRefusalFlag).Hidden = true
	return cmd
}

// openLog returns the agent's rotated log, and sends a crash's trace there too. An agent without a log still serves.
func openLog(home statedir.Home) io.Writer {
	_ = os.MkdirAll(home.State, 0o700)
	if file, err := os.OpenFile(home.Log(), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err == nil {
		_ = debug.SetCrashOutput(file, debug.CrashOptions{})
		_ = file.Close()
	}
	return &lumberjack.Logger{Filename: home.Log(), MaxSize: 5, MaxBackups: 1}
}

func printStarted(w io.Writer, url string, example bool) {
	fmt.Fprintf(w, "The agent is running.\n  Status page  %s/\n  Registry     %[1]s/_paperclip-discovery\n", url)
	if example {
		fmt.Fprintf(w, "  Try a call   curl %s/api/v1/execute -d '{\"action\":\"text.stats\",\"payload\":{\"text\":\"Hello, world.\"}}'\n", url)
	}
}
