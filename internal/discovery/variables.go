package discovery

import (
	"slices"
	"strings"
)

// What the name of an environment variable says of it. Names are in upper case.

// isIncidental reports whether a variable says only where and when a program was started.
func isIncidental(name string) bool {
	switch family, _, _ := strings.Cut(name, "_"); family {
	case "", "PWD", "OLDPWD", "SHLVL", "PATH", "TMPDIR", "LINES", "COLUMNS", "DISPLAY", "WAYLAND", "XAUTHORITY", "XDG", "DBUS", "DESKTOP", "XPC",
		"SSH", "STY", "TMUX", "ZELLIJ", "KITTY", "KONSOLE", "ALACRITTY", "GHOSTTY", "TILIX", "VTE", "WT", "WSL", "VSCODE", "CURSOR", "NVIM",
		"INVOCATION", "JOURNAL", "SYSTEMD", "NPM", "NVM", "FNM", "DIRENV", "ATUIN", "STARSHIP", "MCFLY", "P9K":
		return true
	}
	return holdsAny(name, "TERM", "SESSION", "WINDOW", "_TTY", "_PID") && !choosesModel(name)
}

// isOfShell reports whether a variable comes from a shell's setup, or from a tool that starts programs.
// It never tells copies apart, but many such show that two were started in different ways.
func isOfShell(name string) bool {
	switch name {
	case "USER", "MAIL", "PROMPT", "PROMPT_COMMAND", "BROWSER", "NODE", "COLOR", "NO_COLOR", "FORCE_COLOR", "INIT_CWD", "VIRTUAL_ENV", "VIRTUAL_ENV_PROMPT":
		return true
	}
	switch family, _, _ := strings.Cut(name, "_"); family {
	case "SHELL", "LOGNAME", "MOTD", "PS1", "EDITOR", "VISUAL", "PAGER", "LS", "LSCOLORS", "CLICOLOR", "LC", "LESS", "LESSOPEN", "LESSCLOSE",
		"MANPATH", "INFOPATH", "ZSH", "ZDOTDIR", "BASH", "FZF", "GIT", "GPG", "GNOME", "GTK", "GDK", "GIO", "QT", "KDE",
		"CONDA", "MAMBA", "PIXI", "PYENV", "PIPENV", "POETRY", "UV", "ASDF", "MISE", "VOLTA", "PNPM", "YARN", "COREPACK", "HOMEBREW",
		"MAKEFLAGS", "MAKELEVEL", "MFLAGS", "SUDO", "MANAGERPID", "CLAUDECODE":
		return !choosesModel(name)
	}
	return false
}

// isLocale reports whether a variable is the locale of a login, and not a program's own LANG=fr.
func isLocale(name, value string) bool {
	return name == "LANG" && (value == "C" || value == "POSIX" || strings.Contains(value, "."))
}

// isPassword reports whether a variable holds a secret that may be short enough to guess.
func isPassword(name, value string) bool {
	const shortestRandomKey = 20
	return holdsAny(name, "PASS", "SECRET") || hasWord(name, "PWD", "PW", "PIN", "AUTH", "CREDENTIAL", "CREDENTIALS") ||
		hasWord(name, "KEY", "APIKEY", "TOKEN") && len(value) < shortestRandomKey
}

// choosesModel reports whether a variable chooses the model to serve.
// Those of OpenAI's and Anthropic's clients do not count, since `discoverer env` exports them to a whole shell.
func choosesModel(name string) bool {
	ofClient := strings.HasPrefix(name, "OPENAI_") || strings.HasPrefix(name, "ANTHROPIC_")
	return holdsAny(name, "MODEL", "CHECKPOINT", "WEIGHTS", "HF_REPO", "HF_FILE") && !ofClient || name == "CONFIG_FILE"
}

func choosesDevice(name string) bool { return strings.Contains(name, "VISIBLE_DEVICES") }

func holdsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

func hasWord(name string, words ...string) bool {
	for word := range strings.SplitSeq(name, "_") {
		if slices.Contains(words, word) {
			return true
		}
	}
	return false
}
