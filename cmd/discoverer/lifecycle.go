package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"paperclip-discoverer/internal/config"
	"paperclip-discoverer/internal/control"
	"paperclip-discoverer/internal/statedir"
	"paperclip-discoverer/registry"
)

// connect returns a client of the user's agent, which may not be running.
func connect() (*control.Client, error) {
	home, err := statedir.FindHome()
	return control.NewClient(home), err
}

// ensureAgent returns a client of the user's agent, and first starts that in the background if need be.
func ensureAgent(cmd *cobra.Command) (*control.Client, error) {
	status, started, err := startAgent(cmd)
	if err != nil {
		return nil, err
	}
	if started {
		fmt.Fprintf(cmd.ErrOrStderr(), "Started the agent at %s. `discoverer down` stops it.\n", status.URL)
	}
	return connect()
}

func startAgent(cmd *cobra.Command) (status control.Status, started bool, err error) {
	home, err := statedir.FindHome()
	if err != nil {
		return status, false, err
	}
	return control.Up(cmd.Context(), home, "serve", "--log-file")
}

func upCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "up",
		GroupID: groupAgent,
		Short:   "Start the agent in the background",
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			status, started, err := startAgent(cmd)
			if started {
				printStarted(cmd.OutOrStdout(), status.URL, false)
			} else if err == nil {
				fmt.Fprintln(cmd.OutOrStdout(), strings.TrimSpace("The agent is already running at "+status.URL+". "+status.Drain()))
			}
			return err
		},
	}
}

func downCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "down",
		GroupID: groupAgent,
		Short:   "Stop the agent and the programs that it launched",
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			home, err := statedir.FindHome()
			if err != nil {
				return err
			}
			switch err := control.Down(cmd.Context(), home); {
			case errors.Is(err, control.ErrNotRunning):
				fmt.Fprintln(cmd.OutOrStdout(), "The agent is not running.")
			case err != nil:
				return err
			default:
				fmt.Fprintln(cmd.OutOrStdout(), "The agent has stopped.")
			}
			return nil
		},
	}
}

func statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "status",
		GroupID: groupAgent,
		Short:   "Show how the agent and its children are",
		Long:    "Show how the agent and its children are. The exit status is 1 when the agent is not running.",
		Args:    noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			home, err := statedir.FindHome()
			if err != nil {
				return err
			}
			client := control.NewClient(home)
			discovery, err := client.Discovery(cmd.Context())
			if err != nil {
				return err
			}
			status, err := client.Status(cmd.Context())
			if err != nil {
				return err
			}
			healthy := 0
			for _, s := range discovery.Services {
				if s.Status == registry.StatusHealthy {
					healthy++
				}
			}
			out := newScreen(cmd.OutOrStdout())
			fmt.Fprintln(out, strings.TrimSpace("The agent is running at "+status.URL+". "+status.Drain()))
			out.table(nil, [][]cell{
				{{text: "  Version"}, {text: status.Version}},
				{{text: "  Process"}, {text: fmt.Sprintf("%d, up %v", status.PID, time.Since(status.Started).Round(time.Second))}},
				{{text: "  Services"}, {text: fmt.Sprintf("%d healthy of %d", healthy, len(discovery.Services))}},
				{{text: "  Config"}, {text: config.Locate(home.ConfigFile)}},
				{{text: "  State"}, {text: home.State}},
			})
			out.children(status.Children)
			out.problems(discovery.Problems)
			return out.Flush()
		},
	}
}
