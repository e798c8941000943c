package launcher

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"paperclip-discoverer/internal/launcher/keeper"
	"paperclip-discoverer/internal/syserr"
	"paperclip-discoverer/paperclip"
)

// run is one execution of a child. The launcher's lock guards it.
type run struct {
	keeper                *keeper.Process
	port                  int
	registration          *paperclip.Description
	started, healthySince time.Time
	// pipes is nil unless it is an MCP server on stdio.
	pipes *pipes
	// stopping is set once it has been told to end, and called once a call may have reached it.
	stopping, called bool
	// stuck is set by MarkStuck.
	stuck bool
	ended chan struct{}
}

func (c *child) launch() {
	l := c.launcher
	r := &run{started: time.Now(), ended: make(chan struct{})}
	registrations := &registrationReader{found: func(d paperclip.Description) { l.register(r, d) }}
	var err error
	if c.spec.MCP {
		err = c.startOnPipes(r)
	} else if r.port, err = l.portFor(c.spec); err == nil {
		c.output.begin()
		r.keeper, err = keeper.Start(commandOf(c.spec, r.port), io.MultiWriter(registrations, c.output.stream(false)), c.output.stream(true))
	}
	if err != nil {
		c.status, c.endedAt = 1, time.Now()
		if syserr.OutOfDescriptors(err) {
			c.detail = "The agent has too many files open, and starts it once it can."
			c.retryAfter(descriptorBackoff)
			return
		}
		c.failed(fmt.Sprintf("It could not be started (%v)", err))
		return
	}
	c.run = r
	c.touch()
	l.runs.Go(func() {
		status := r.keeper.Wait()
		r.pipes.end()
		c.output.end()
		l.update(func() { c.ended(r, status) })
		close(r.ended)
	})
}

func commandOf(spec Spec, port int) keeper.Spec {
	command := keeper.Spec{Dir: cmp.Or(spec.Dir, ".")}
	withPort := func(texts []string) (filled []string) {
		for _, text := range texts {
			filled = append(filled, strings.ReplaceAll(text, "{{port}}", strconv.Itoa(port)))
		}
		return filled
	}
	command.Command = withPort(spec.Command)
	// Python holds back what it prints to a pipe, the registration line included. Later entries win.
	command.Env = slices.Concat([]string{"PYTHONUNBUFFERED=1"}, withPort(spec.Env), []string{paperclip.PortVariable + "=" + strconv.Itoa(port)})
	if spec.Dir != "" {
		command.Env = append(command.Env, "PWD="+spec.Dir)
	}
	return command
}

// portFor returns the port that a child's environment names, or else a free one.
func (l *Launcher) portFor(spec Spec) (int, error) {
	for _, variable := range slices.Backward(spec.Env) {
		if text, ok := strings.CutPrefix(variable, paperclip.PortVariable+"="); ok {
			if port, ok := paperclip.ParsePort(text); ok {
				return port, nil
			}
		}
	}
	for {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return 0, fmt.Errorf("find a free port: %w", err)
		}
		// Held to the end, so that the system offers another next time round.
		defer listener.Close()
		if port := listener.Addr().(*net.TCPAddr).Port; !l.portAssigned(port) {
			return port, nil
		}
	}
}

// portAssigned reports whether a child has the port, though it may not listen yet.
func (l *Launcher) portAssigned(port int) bool {
	for _, c := range l.children {
		if c.run != nil && c.run.port == port {
			return true
		}
	}
	return false
}
