package discovery

import (
	"hash/fnv"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Fingerprint stands for the environment of a program, to tell its copies apart. It maps a variable's name to
// a hash of 16 bits, which is too short to hold the value. It is nil where the environment is out of reach.
type Fingerprint map[string]uint16

// NewFingerprint leaves out passwords, the variable that gives the program its port, and those of a terminal or a login.
func NewFingerprint(env []string, port int) Fingerprint {
	if len(env) == 0 {
		return nil
	}
	f, portText := Fingerprint{}, strconv.Itoa(port)
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		name = strings.ToUpper(name) // Windows keeps no one spelling
		if name == "" || isIncidental(name) || withoutPort(value, portText) != value && !choosesModel(name) {
			continue
		}
		hash := fnv.New32a()
		hash.Write([]byte(value))
		f[strings.Clone(name)] = uint16(hash.Sum32() ^ hash.Sum32()>>16)
	}
	return f
}

// isIncidental reports whether a variable is a password, or says only where and when a program was started.
func isIncidental(name string) bool {
	switch family, _, _ := strings.Cut(name, "_"); family {
	case "", "PWD", "OLDPWD", "SHLVL", "PATH", "TMPDIR", "LINES", "COLUMNS", "DISPLAY", "WAYLAND", "XAUTHORITY", "XDG", "DBUS", "DESKTOP", "XPC",
		"SSH", "STY", "TMUX", "ZELLIJ", "KITTY", "KONSOLE", "ALACRITTY", "GHOSTTY", "TILIX", "VTE", "WT", "WSL", "VSCODE", "CURSOR", "NVIM",
		"INVOCATION", "JOURNAL", "SYSTEMD", "NPM", "NVM", "FNM", "DIRENV", "ATUIN", "STARSHIP", "MCFLY", "P9K":
		return true
	}
	return holdsAny(name, "TERM", "SESSION", "WINDOW", "_TTY", "_PID", "PASS", "SECRET") && !choosesModel(name)
}

// choosesModel reports whether a variable's name says that it chooses a model or a device.
func choosesModel(name string) bool {
	return holdsAny(name, "MODEL", "VISIBLE_DEVICES", "CHECKPOINT", "WEIGHTS", "HF_REPO", "HF_FILE") && !holdsAny(name, "PASS", "SECRET", "PORT") ||
		name == "CONFIG_FILE"
}

func holdsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// Prefers is positive if f is more like a than like b, negative if it is more like b, and else 0.
// Variables that choose a model or a device decide before all others.
func (f Fingerprint) Prefers(a, b Fingerprint) int {
	if f == nil {
		return 0
	}
	decisive, others := a.differences(b)
	for _, names := range [][]string{decisive, others} {
		if lead := f.agreements(a, names) - f.agreements(b, names); lead != 0 {
			return lead
		}
	}
	return 0
}

// MayBe reports whether f may be that of the program that had own, given that another copy of it had twin.
func (f Fingerprint) MayBe(own, twin Fingerprint) bool {
	decisive, _ := own.differences(twin)
	return f == nil || f.agreements(own, decisive) == len(decisive) && f.Prefers(own, twin) >= 0
}

// differences returns the variables that tell two copies apart: those that choose a model or a device, and the others.
func (f Fingerprint) differences(o Fingerprint) (decisive, others []string) {
	if f == nil || o == nil {
		return nil, nil
	}
	all := maps.Clone(f)
	maps.Copy(all, o)
	for name := range all {
		switch {
		case f.agrees(o, name):
		case choosesModel(name):
			decisive = append(decisive, name)
		default:
			others = append(others, name)
		}
	}
	// Copies that were started in different ways, say at login and in a shell, differ in many variables that neither reads.
	const mostSetByHand = 6
	if len(others) > mostSetByHand {
		others = slices.DeleteFunc(others, func(name string) bool { return !f.has(name) || !o.has(name) })
	}
	return decisive, others
}

func (f Fingerprint) agreements(o Fingerprint, names []string) (n int) {
	for _, name := range names {
		if f.agrees(o, name) {
			n++
		}
	}
	return n
}

func (f Fingerprint) agrees(o Fingerprint, name string) bool {
	return f[name] == o[name] && f.has(name) == o.has(name)
}

func (f Fingerprint) has(name string) bool {
	_, ok := f[name]
	return ok
}
