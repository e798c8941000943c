package scanner

import (
	"encoding/binary"
	"path"
	"slices"
	"strings"
)

// parseProcArgs reads macOS's kern.procargs2. It holds the number of arguments, the executable's path, padding,
// the arguments, the environment, and some values for the loader. All strings end in NUL.
// For a program that the system protects, it ends after the arguments.
func parseProcArgs(raw []byte) (exe string, args, env []string) {
	if len(raw) < 4 {
		return "", nil, nil
	}
	exe, rest, _ := strings.Cut(string(raw[4:]), "\x00")
	items := strings.Split(strings.TrimSuffix(strings.TrimLeft(rest, "\x00"), "\x00"), "\x00")
	count := int(min(binary.LittleEndian.Uint32(raw), uint32(len(items))))
	// Copies, since raw may hold secrets that must not be kept.
	for _, arg := range items[:count] {
		args = append(args, strings.Clone(arg))
	}
	for _, variable := range items[count:] {
		if isForLoader(variable) {
			break
		}
		// A program that sets its title overwrites its arguments, which leaves empty strings and the title's end before the environment.
		if strings.Contains(variable, "=") {
			env = append(env, variable)
		}
	}
	return strings.Clone(exe), args, env
}

// isForLoader recognises the values after the environment. Only padding comes between them, and there may be none.
func isForLoader(item string) bool {
	name, _, _ := strings.Cut(item, "=")
	return slices.Contains([]string{"pfz", "stack_guard", "malloc_entropy", "ptr_munge", "main_stack", "executable_file"}, name)
}

// wholeName completes a process's name, of which macOS keeps 16 bytes, from the path of its executable.
func wholeName(name, exe string) string {
	const longest = 16
	if file := path.Base(exe); len(name) == longest && strings.HasPrefix(file, name) {
		return file
	}
	return name
}
