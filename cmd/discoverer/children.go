package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"paperclip-discoverer/internal/config"
	"paperclip-discoverer/internal/control"
	"paperclip-discoverer/internal/launcher"
	"paperclip-discoverer/internal/statedir"
	"paperclip-discoverer/registry"
)

func startCommand() *cobra.Command {
	var name string
	var isMCP bool
	cmd := &cobra.Command{
		Use:     "start NAME | [--mcp] [--name NAME] -- COMMAND [ARG...]",
		GroupID: groupChildren,
		Short:   "Have the agent run a program, and keep it running",
		Long: `Have the agent run a program with this folder and environment, and start it again when it exits.
The program gets a free port in PAPERCLIP_PORT and in {{port}} arguments. With --mcp it speaks MCP on its stdin and stdout instead.
Returns once the service is healthy, or says why it is not. Starts the agent if need be.`,
		Example: `  discoverer start -- npm start
  discoverer start --name qwen -- llama-server -m qwen.gguf --port {{port}}
  discoverer start --mcp --name files -- npx -y @modelcontextprotocol/server-filesystem ~/notes
  discoverer start summarizer     one that is in the config, or was stopped`,
		Args:                  someArgs(anyNumber, "name a program to start. To start the agent itself, use `discoverer up`"),
		ValidArgsFunction:     completeChildren,
		DisableFlagsInUseLine: true,
	}
	wait := waitFlag(cmd)
	cmd.Flags().StringVar(&name, "name", "", "list it as `NAME` (default: this folder's name)")
	cmd.Flags().BoolVar(&isMCP, "mcp", false, "the program is an MCP server on stdio")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.ArgsLenAtDash() < 0 && len(args) == 1 && name == "" && !isMCP {
			return startKnown(cmd, args[0], *wait, (*control.Client).Start)
		}
		launch, err := newLaunch(cmd, name, args)
		if err != nil {
			return err
		}
		if isMCP {
			launchAsMCP(&launch)
		}
		client, err := ensureAgent(cmd)
		if err != nil {
			return err
		}
		healthy := healthyChildren(cmd.Context(), client)
		if launch.Name, err = client.Launch(cmd.Context(), launch); err != nil {
			return err
		}
		if healthy[launch.Name] {
			fmt.Fprintf(cmd.ErrOrStderr(), "%s runs this command already, and keeps the variables that it was started with. "+
				"To change them, run `discoverer stop %[1]s` first. For a second copy, give another --name.\n", launch.Name)
		}
		err = awaitChild(cmd, client, launch.Name, *wait)
		if _, notListening := errors.AsType[notListeningError](err); notListening && !isWrap(args) && !isMCP {
			return fmt.Errorf("%w\nIf it is no server, but a script that answers once and exits, run\n  discoverer start -- discoverer wrap --action ACTION -- COMMAND\nIf it is an MCP server on stdio, run\n  discoverer start --mcp -- COMMAND", err)
		} else if err != nil {
			return err
		}
		home, err := statedir.FindHome()
		if err == nil {
			fmt.Fprint(cmd.OutOrStdout(), "\n", configHint(launch.Spec, config.Locate(home.ConfigFile)))
		}
		return err
	}
	return cmd
}

// healthyChildren returns the names of the children that run and are healthy.
func healthyChildren(ctx context.Context, client *control.Client) map[string]bool {
	status, _ := client.Status(ctx) // the launch's own error will say more
	if len(status.Children) == 0 {
		return nil
	}
	found, _ := client.Discovery(ctx)
	healthy := map[string]bool{}
	for _, s := range found.Services {
		runs := slices.ContainsFunc(status.Children, func(c launcher.Status) bool { return c.Name == s.Name && c.Phase == launcher.Running })
		healthy[s.Name] = runs && s.Status == registry.StatusHealthy
	}
	return healthy
}

func restartCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "restart NAME",
		GroupID:           groupChildren,
		Short:             "Stop a program that the agent runs, and start it again",
		Example:           "  discoverer restart summarizer",
		Args:              someArgs(1, "name a program to restart. For the agent itself, use `discoverer down`, then `discoverer up`"),
		ValidArgsFunction: completeChildren,
	}
	wait := waitFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return startKnown(cmd, args[0], *wait, (*control.Client).Restart)
	}
	return cmd
}

func stopCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "stop NAME",
		GroupID:           groupChildren,
		Short:             "Stop a program that the agent runs",
		Long:              "Stop a program that the agent runs, with all that it started: politely, and after five seconds by force.",
		Example:           "  discoverer stop summarizer",
		Args:              someArgs(1, "name a program to stop. To stop the agent itself, use `discoverer down`"),
		ValidArgsFunction: completeChildren,
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := connect()
			if err == nil {
				err = client.Stop(cmd.Context(), args[0])
			}
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "%s has stopped.\n", args[0])
			}
			return err
		},
	}
}

func waitFlag(cmd *cobra.Command) *time.Duration {
	return cmd.Flags().Duration("wait", time.Minute, "how long to wait for it to be healthy; 0 returns at once")
}

func startKnown(cmd *cobra.Command, name string, wait time.Duration, start func(*control.Client, context.Context, string) error) error {
	client, err := ensureAgent(cmd)
	if err == nil {
		err = start(client, cmd.Context(), name)
	}
	if err != nil {
		return err
	}
	return awaitChild(cmd, client, name, wait)
}

// notListeningError is about a child that did not get as far as listening.
type notListeningError struct{ error }

// awaitChild waits until a child is healthy and says so, or returns why it is not.
func awaitChild(cmd *cobra.Command, client *control.Client, name string, wait time.Duration) error {
	if wait == 0 {
		fmt.Fprintf(cmd.OutOrStdout(), "%s is starting.\n", name)
		return nil
	}
	for deadline, shown := time.Now().Add(wait), ""; ; {
		p, err := client.Progress(cmd.Context(), name)
		if err != nil {
			return err
		}
		detail := cmp.Or(p.Service.Detail, p.Child.Detail)
		switch {
		case p.Done && p.Service.Status == registry.StatusHealthy && p.Service.Guarded:
			fmt.Fprintf(cmd.OutOrStdout(), "%s is healthy. Its tools: %d, which `discoverer list` shows.\n", name, len(p.Service.Actions))
			return nil
		case p.Done && p.Service.Status == registry.StatusHealthy:
			fmt.Fprintf(cmd.OutOrStdout(), "%s is healthy on port %d.\n", name, p.Service.Port)
			return nil
		case p.Done || time.Now().After(deadline):
			why := name + " is not healthy. " + detail
			if p.Child.Phase == launcher.Running {
				why += " It keeps running until `discoverer stop " + name + "`."
			}
			err = errors.New(why + lastOutput(p.Child))
			if p.Service.URL == "" {
				return notListeningError{err}
			}
			return err
		case detail != shown:
			fmt.Fprintf(cmd.ErrOrStderr(), "Waiting for %s. %s\n", name, oneLine(detail))
			shown = detail
		}
	}
}

// lastOutput returns the end of what a child printed, as indented lines that each follow a line break.
func lastOutput(child launcher.Status) (text string) {
	const most = 20 // Node's message stands above a long trace
	lines := strings.Split(strings.TrimSpace(sanitize(child.Output)), "\n")
	for _, line := range lines[max(0, len(lines)-most):] {
		if line != "" {
			text += fmt.Sprintf("\n  | %.300s", line)
		}
	}
	return text
}

// children prints the children's part of `status`.
func (s *screen) children(children []launcher.Status) {
	var rows [][]cell
	for _, child := range children {
		phase, restarts := cell{text: string(child.Phase)}, ""
		if child.Failing {
			phase.color = red
		}
		if child.Restarts > 0 {
			restarts = fmt.Sprint(child.Restarts)
		}
		rows = append(rows, []cell{{text: child.Name}, phase, {text: restarts}, {child.Detail, dim}})
	}
	s.section([]string{"CHILD", "PHASE", "RESTARTS", "DETAIL"}, rows)
	for _, child := range children {
		if output := lastOutput(child); child.Failing && output != "" {
			fmt.Fprintf(s, "\nThe last output of %s:%s\n", child.Name, output)
		}
	}
}

func completeChildren(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	if client, err := connect(); err == nil {
		status, _ := client.Status(cmd.Context()) // with no agent there are no children
		for _, child := range status.Children {
			names = append(names, child.Name+"\t"+string(child.Phase))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
