package scanner

import (
	"github.com/shirou/gopsutil/v3/process"
	"golang.org/x/sys/unix"
)

// On macOS gopsutil splits arguments at spaces, starts lsof to find the executable and ps for a long name, and has no environment.

func procArgs(p *process.Process) (exe string, args, env []string) {
	raw, _ := unix.SysctlRaw("kern.procargs2", int(p.Pid)) // it fails for another account's process
	return parseProcArgs(raw)
}

func nameOf(p *process.Process) string {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", int(p.Pid))
	if err != nil {
		return ""
	}
	exe, _, _ := procArgs(p)
	return wholeName(unix.ByteSliceToString(info.Proc.P_comm[:]), exe)
}

func argsOf(p *process.Process) []string {
	_, args, _ := procArgs(p)
	return args
}

func exeAndEnv(p *process.Process) (string, []string) {
	exe, _, env := procArgs(p)
	return exe, env
}
