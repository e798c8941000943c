// Package launcher starts, watches and stops the user's programs, and reads their output.
package launcher

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"paperclip-discoverer/internal/discovery"
	"paperclip-discoverer/internal/mcpclient"
)

// maxStopped is how many stopped children outside the config are remembered for `start NAME`.
const maxStopped = 100

var errClosed = errors.New("the agent is shutting down")

// Options configure a launcher.
type Options struct {
	// Logs is the folder of the children's logs.
	Logs string
	Log  *slog.Logger
}

// Spec says what to run and when.
type Spec struct {
	Name string
	// Command may have {{port}} in its arguments.
	Command []string
	Dir     string
	// Env is the whole environment. Unless it has PAPERCLIP_PORT, each run gets a free port there.
	Env []string
	// OnDemand leaves the start to the first call.
	OnDemand bool
	// IdleStop stops the child after this long with no call. The next call starts it again.
	IdleStop time.Duration
	// MCP is set for an MCP server on stdio, which gets no port. Secrets are taken out of its log.
	MCP     bool
	Secrets mcpclient.Secrets

	// attached is set by Attach.
	attached bool
	digest   string
}

// withDigest sets the digest of what s runs. It leaves out the variables that s has from the agent, which differ at each login.
func (s Spec) withDigest() Spec {
	inherited := os.Environ()
	own := slices.DeleteFunc(slices.Clone(s.Env), func(v string) bool { return slices.Contains(inherited, v) })
	if !s.OnDemand {
		own = nil // a child of `discoverer start` has the variables of the user's shell, which vary too
	}
	s.digest = fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", s.Command, s.Dir, own)))
	return s
}

func (s Spec) sameProgram(o Spec) bool {
	return slices.Equal(s.Command, o.Command) && s.Dir == o.Dir && s.MCP == o.MCP
}

func (s Spec) sameRun(o Spec) bool {
	return s.sameProgram(o) && slices.Equal(slices.Sorted(slices.Values(s.Env)), slices.Sorted(slices.Values(o.Env)))
}

// Launcher supervises children, and is the discovery.Source that reports them.
// Its methods are safe for concurrent use, and work before Run is called.
// The binary must call keeper.Main when its argument is keeper.Command.
type Launcher struct {
	options Options
	runs    sync.WaitGroup

	mu       sync.Mutex
	children map[string]*child
	closed   bool
	// report is nil until Run is called.
	report func([]discovery.Target, error)
	// changed is closed and replaced at every report.
	changed chan struct{}
}

// New returns a launcher with no children.
func New(options Options) *Launcher {
	return &Launcher{options: options, children: map[string]*child{}, changed: make(chan struct{})}
}

// Run reports the children at every change. When ctx ends it stops them all, and returns once they are gone.
func (l *Launcher) Run(ctx context.Context, report func([]discovery.Target, error)) error {
	l.update(func() { l.report = report })
	<-ctx.Done()
	l.update(func() {
		l.closed = true
		for _, c := range l.children {
			c.stop("The agent is shutting down.")
		}
	})
	l.runs.Wait()
	return nil
}

// Configure replaces the config's children. One whose command, folder and environment are unchanged keeps running.
func (l *Launcher) Configure(specs []Spec) {
	l.update(func() {
		named := map[string]bool{}
		for _, spec := range specs {
			named[spec.Name] = true
			l.child(spec.Name).configure(spec)
		}
		for name, c := range l.children {
			if c.configured && !named[name] {
				c.configured, c.removed = false, true
				c.stop("It was removed from the config.")
			}
		}
	})
}

// Start adds a child that is not in the config. It does nothing when the same program already runs under that name.
// It replaces another that failed to start.
func (l *Launcher) Start(spec Spec) error { return l.add(spec, func(*child) {}) }

// Attach is Start for a child that lasts for one run. It follows the output from the first byte.
// Call leave when done: it stops the child, if it still runs, and has it forgotten.
func (l *Launcher) Attach(spec Spec) (f *Follower, leave func(), err error) {
	spec.attached = true
	err = l.add(spec, func(c *child) {
		f = c.output.follow(true)
		c.owner = f
		leave = func() {
			f.Close()
			l.update(func() {
				if c.owner == f && c.spec.attached {
					c.removed = true
					c.stop("Its `discoverer run` has ended.")
				}
			})
		}
	})
	return f, leave, err
}

func (l *Launcher) add(spec Spec, added func(*child)) (err error) {
	if len(spec.Command) == 0 || spec.Name != discovery.CleanName(spec.Name) {
		return errors.New("a child needs a command, and a name of letters, digits and ._-")
	}
	l.update(func() {
		switch c := l.child(spec.Name); {
		case l.closed:
			err = errClosed
		case c.configured:
			err = fmt.Errorf("%s is in the config: start it with `discoverer start %[1]s`, or choose another --name", spec.Name)
		case c.failedToStart() && !c.spec.sameRun(spec) && !spec.attached:
			c.spec = spec.withDigest()
			c.restart()
		case c.run != nil && spec.attached, c.wanted && (spec.attached || c.spec.attached || !c.spec.sameProgram(spec)):
			err = fmt.Errorf("%s is running already: stop it with `discoverer stop %[1]s`, or choose another --name", spec.Name)
		case !c.running():
			c.wasHealthy = c.wasHealthy && c.spec.sameProgram(spec)
			c.spec, c.removed = spec.withDigest(), false
			c.start()
			added(c)
		}
	})
	return err
}

// FreeName returns spec's name, with a number after it if another program runs under it, the config has it, or taken reports it.
// With replaces, the name of a child that failed to start in the same folder is free.
func (l *Launcher) FreeName(spec Spec, replaces bool, taken func(name string) bool) string {
	name := spec.Name
	for n := 2; ; n++ {
		l.mu.Lock()
		c := l.children[name]
		own := c != nil && (c.spec.sameProgram(spec) || replaces && c.failedToStart() && c.spec.Dir == spec.Dir)
		free := c == nil || !c.configured && !c.wanted
		l.mu.Unlock()
		if own || free && !taken(name) {
			return name
		}
		name = fmt.Sprintf("%.50s-%d", spec.Name, n)
	}
}

// Resume starts a known child, unless it is running.
func (l *Launcher) Resume(name string) error { return l.command(name, (*child).start) }

// Restart stops a known child, if it runs, and starts it again.
func (l *Launcher) Restart(name string) error { return l.command(name, (*child).restart) }

// Stop stops a child, and waits until its processes are gone.
func (l *Launcher) Stop(ctx context.Context, name string) error {
	var last *run
	err := l.command(name, func(c *child) {
		last = c.run
		c.stop("`discoverer stop` ended it.")
	})
	if last == nil {
		return err
	}
	select {
	case <-last.ended:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Hold marks a call to a child, until release is called once. It starts a child that waits for a call,
// and keeps idle_stop away. For any other name it does nothing.
func (l *Launcher) Hold(name string) (release func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.children[name]
	if c == nil {
		return func() {}
	}
	woken := c.hold()
	if woken {
		l.reconcile()
	}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		c.release()
	}
}

// MarkHealthy notes that a child has become healthy, so that a later crash does not count as a failure to start.
func (l *Launcher) MarkHealthy(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c := l.children[name]; c != nil && c.run != nil && c.run.healthySince.IsZero() {
		c.run.healthySince, c.wasHealthy = time.Now(), true
		c.run.called = c.run.called || c.holds > 0 // the calls that waited for it now go out
	}
}

// MarkStuck notes that a child runs, but cannot become healthy, as when it listens on another port than it says.
func (l *Launcher) MarkStuck(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c := l.children[name]; c != nil && c.run != nil {
		c.run.stuck = true
	}
}

// child returns the child of that name, which is new if need be.
func (l *Launcher) child(name string) *child {
	if l.children[name] == nil {
		l.children[name] = &child{launcher: l, removed: true, output: newOutput(l.options.Logs, name, l.options.Log)}
	}
	return l.children[name]
}

func (l *Launcher) command(name string, do func(*child)) (err error) {
	l.update(func() {
		switch c := l.children[name]; {
		case c == nil || c.removed:
			err = l.unknown(name)
		case l.closed:
			err = errClosed
		default:
			do(c)
		}
	})
	return err
}

func (l *Launcher) unknown(name string) error {
	known := "to launch one, use `discoverer start -- COMMAND`"
	if names := slices.Sorted(maps.Keys(l.children)); len(names) > 0 {
		known = "it has " + strings.Join(names[:min(len(names), 20)], ", ")
	}
	return fmt.Errorf("the agent has launched nothing named %q: %s", name, known)
}

// update changes what is wanted, and then acts on it.
func (l *Launcher) update(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
	l.reconcile()
}

// reconcile starts the runs that are due, forgets the children that are done with, and reports.
func (l *Launcher) reconcile() {
	var stopped []*child
	for name, c := range l.children {
		switch {
		case c.run != nil || c.backoff != nil:
		case c.wanted && !l.closed:
			c.launch()
		case c.removed:
			l.forget(name)
		case !c.configured:
			stopped = append(stopped, c)
		}
	}
	if len(stopped) > maxStopped {
		l.forget(slices.MinFunc(stopped, func(a, b *child) int { return a.endedAt.Compare(b.endedAt) }).spec.Name)
	}
	targets := make([]discovery.Target, 0, len(l.children))
	for _, name := range slices.Sorted(maps.Keys(l.children)) {
		targets = append(targets, l.children[name].target())
	}
	if l.report != nil {
		l.report(targets, nil)
	}
	close(l.changed)
	l.changed = make(chan struct{})
}

func (l *Launcher) forget(name string) {
	l.children[name].output.closeFollowers()
	delete(l.children, name)
}
