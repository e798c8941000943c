package main

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/lazyregexp"
	"paperclip-discoverer/internal/statedir"
	"paperclip-discoverer/paperclip"
)

func envCommand() *cobra.Command {
	var model string
	cmd := &cobra.Command{
		Use:     "env [--model M] [-- CMD...]",
		GroupID: groupUse,
		Short:   "Point SDKs and coding tools at the agent",
		Long: "Print, or run CMD with, the variables that point OpenAI's and Anthropic's SDKs, and the tools built on them, at the agent. " +
			"The key among them is the agent's token. claude, codex, opencode, qwen and llm also get the settings that they need, " +
			"and none of their files is changed. Starts the agent if need be.",
		Example: `  eval "$(discoverer env)"
  discoverer env --model qwen3-coder -- claude`,
		DisableFlagsInUseLine: true,
		RunE:                  func(cmd *cobra.Command, args []string) error { return runEnv(cmd, model, args) },
	}
	cmd.Flags().SetInterspersed(false)
	modelFlag(cmd, &model)
	return cmd
}

func runEnv(cmd *cobra.Command, model string, args []string) error {
	if len(args) == 0 {
		target, err := findTarget(cmd, model, false)
		if err != nil {
			return err
		}
		for _, v := range sdkVariables(target) {
			fmt.Fprintln(cmd.OutOrStdout(), assignment(v[0], v[1]))
		}
		return nil
	}
	path, err := exec.LookPath(args[0])
	if err != nil {
		return fmt.Errorf("run %s: %w", args[0], errors.Unwrap(err))
	}
	setUp := codingTool(args[0])
	target, err := findTarget(cmd, model, setUp != nil)
	if err != nil {
		return err
	}
	target.args = args[1:]
	setup := toolSetup{args: target.args}
	if setUp != nil {
		if setup, err = setUp(target); err != nil {
			return err
		}
	}
	for _, v := range sdkVariables(target) {
		err = errors.Join(err, os.Setenv(v[0], v[1]))
	}
	for name, value := range setup.variables {
		if value == "" {
			err = errors.Join(err, os.Unsetenv(name))
		} else {
			err = errors.Join(err, os.Setenv(name, value))
		}
	}
	if err != nil {
		return err
	}
	return execProgram(path, slices.Concat(args[:1], setup.args))
}

// shellSafeName matches a model's name that is safe in every shell, however its output is quoted.
var shellSafeName = lazyregexp.New(`^[\pL\pN_.:/@+-]+$`)

// findTarget chooses a model. If the user named one, or the command is a coding tool, every chat goes to that model.
func findTarget(cmd *cobra.Command, model string, forTool bool) (t toolTarget, _ error) {
	client, err := ensureAgent(cmd)
	if err != nil {
		return t, err
	}
	status, err := client.Status(cmd.Context())
	if err != nil {
		return t, err
	}
	home, err := statedir.FindHome()
	if err != nil {
		return t, err
	}
	if t.token, err = home.TokenInForce(); err != nil {
		return t, err
	}
	t.baseURL, t.folder = status.URL, filepath.Join(home.State, "tools")
	found, err := findModel(cmd.Context(), client, model)
	switch {
	case model != "" && err != nil && apierror.From(err).Code == paperclip.AmbiguousService:
		return t, err // unlike a missing model, it does not mend when a runtime starts
	case model != "":
		t.model = model
	case err == nil && shellSafeName().MatchString(found.ID):
		// A tool should keep one model, and some give the word "default" a meaning of their own.
		t.model = found.Service + "/" + found.ID
	case err != nil && forTool:
		return t, err
	default:
		t.model = "default"
	}
	if model == "" && !forTool {
		return t, nil
	}
	t.baseURL, t.context = status.URL+"/m/"+url.PathEscape(t.model), found.Context
	switch {
	case err != nil:
		fmt.Fprintln(cmd.ErrOrStderr(), "Warning:", sanitize(err.Error())) // its runtime may be started later
	case forTool && found.Context > 0:
		fmt.Fprintln(cmd.ErrOrStderr(), oneLine(fmt.Sprintf("Using %s in %s, with a context of %d tokens.", found.ID, found.Service, found.Context)))
	case forTool:
		fmt.Fprintln(cmd.ErrOrStderr(), oneLine(fmt.Sprintf("Using %s in %s.", found.ID, found.Service)))
	}
	return t, nil
}

// sdkVariables returns names and values.
func sdkVariables(t toolTarget) [][2]string {
	variables := [][2]string{
		{"OPENAI_BASE_URL", t.baseURL + "/v1"}, {"OPENAI_API_BASE", t.baseURL + "/v1"}, {"OPENAI_API_KEY", t.token},
		{"ANTHROPIC_BASE_URL", t.baseURL}, {"ANTHROPIC_API_KEY", t.token},
	}
	for name := range strings.FieldsSeq("OPENAI ANTHROPIC ANTHROPIC_DEFAULT_OPUS ANTHROPIC_DEFAULT_SONNET ANTHROPIC_DEFAULT_HAIKU") {
		variables = append(variables, [2]string{name + "_MODEL", t.model})
	}
	return variables
}
