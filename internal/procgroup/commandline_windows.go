package procgroup

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/windows"
)

// SetCommandLine writes the command line of what cmd.exe will read: `cmd /c LINE`, or a batch file, as npx and
// most coding tools are. cmd.exe does not read the escapes that Go would write, and takes an unquoted & for a second command.
func SetCommandLine(cmd *exec.Cmd) error {
	var line string
	switch suffix := strings.ToLower(filepath.Ext(cmd.Path)); {
	case len(cmd.Args) == 3 && strings.EqualFold(filepath.Base(cmd.Path), "cmd.exe") && strings.EqualFold(cmd.Args[1], "/c"):
		line = cmd.Args[2]
	case suffix == ".cmd" || suffix == ".bat":
		line = `"` + filepath.FromSlash(cmd.Path) + `"`
		for _, arg := range cmd.Args[1:] {
			if strings.ContainsAny(arg, "\r\n") {
				return errors.New("a batch file cannot take an argument with a line break")
			}
			line += " " + quoteForBatch(arg)
		}
		system, err := windows.GetSystemDirectory()
		if err != nil {
			return fmt.Errorf("find cmd.exe: %w", err)
		}
		cmd.Path = filepath.Join(system, "cmd.exe")
	default:
		return nil
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	cmd.SysProcAttr.CmdLine = `cmd /s /c "` + line + `"` // with /s it strips just these outer quotes
	return nil
}

// quoteForBatch keeps an argument whole on its way through a batch file to the program that this starts.
// A quote is doubled, which both read as text. %NAME% is still replaced, as it is at a prompt.
func quoteForBatch(arg string) string {
	if arg != "" && !strings.ContainsAny(arg, " \t\"&|<>^(),;=%!") {
		return arg
	}
	var quoted strings.Builder
	for part := range strings.SplitSeq(arg, `"`) {
		// Backslashes are escapes only before a quote.
		backslashes := part[len(strings.TrimRight(part, `\`)):]
		quoted.WriteString(`"` + part + backslashes + `"`)
	}
	return quoted.String()
}
