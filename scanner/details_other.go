//go:build !darwin

package scanner

import "github.com/shirou/gopsutil/v3/process"

func nameOf(p *process.Process) string {
	name, _ := p.Name()
	return name
}

func exeAndEnv(p *process.Process) (string, []string) {
	exe, _ := p.Exe()
	env, _ := p.Environ()
	return exe, env
}
