package main

import (
	"os"
	"os/exec"
	"strings"

	"paperclip-discoverer/internal/procgroup"
)

// assignment sets a variable in PowerShell.
func assignment(name, value string) string {
	return "$env:" + name + " = '" + strings.ReplaceAll(value, "'", "''") + "'"
}

// execProgram runs a program in this console, which gives it Ctrl-C too, and passes on its exit status.
func execProgram(path string, args []string) error {
	cmd := exec.Command(path, args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := procgroup.SetCommandLine(cmd); err != nil {
		return err
	}
	if err := cmd.Run(); cmd.ProcessState == nil {
		return err
	}
	return exitStatus(cmd.ProcessState.ExitCode())
}
