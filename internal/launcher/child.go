package launcher

import (
	"fmt"
	"time"

	"paperclip-discoverer/internal/discovery"
	"paperclip-discoverer/internal/mcpclient"
	"paperclip-discoverer/internal/runtimes"
)

const (
	// The backoff before a restart starts at firstBackoff and doubles, until maxFailures runs in a row have failed.
	firstBackoff = 100 * time.Millisecond
	maxFailures  = 6
	// A run has not failed once it has been healthy for minHealthyTime, or has lasted for minRunTime.
	minHealthyTime = time.Second
	minRunTime     = 5 * time.Minute
	// descriptorBackoff follows a start that failed for the agent's own lack of descriptors, which is not the child's failure.
	descriptorBackoff = 500 * time.Millisecond
	// retryCooldown is how soon after giving up a call may cause one more attempt.
	retryCooldown = 3 * time.Second
	// idleStopDelay is the time from reporting an idle child as stopped to stopping it.
	// A call that was routed to it just before can still keep it running.
	idleStopDelay = 200 * time.Millisecond
)

// child is one program, across its runs. The launcher's lock guards it.
type child struct {
	launcher            *Launcher
	spec                Spec
	output              *output
	configured, removed bool
	// owner follows an attached child.
	owner *Follower
	// wanted says that it should be running, and callable that a call makes it wanted.
	wanted, callable bool
	// run is nil while it has no processes.
	run *run
	// backoff delays the next run, and idle is the timer of IdleStop.
	backoff, idle *time.Timer
	holds         int
	usedAt        time.Time
	// wasHealthy is set once some run has been healthy.
	wasHealthy bool
	// quirks are what its earlier runs have shown of an MCP server on stdio.
	quirks mcpclient.Quirks

	failures, restarts int
	// status, port and endedAt are the last run's, and failedOutput the output of the last one that failed.
	status, port int
	endedAt      time.Time
	failedOutput []byte
	detail       string
}

func (c *child) running() bool { return c.wanted && c.run != nil && !c.run.stopping }

// failedToStart reports whether a child of `discoverer start` has failed without ever being healthy. A corrected command takes its name.
func (c *child) failedToStart() bool {
	return !c.configured && !c.removed && !c.spec.attached && !c.wasHealthy && (c.failures > 0 || c.run != nil && c.run.stuck)
}

func (c *child) configure(spec Spec) {
	old, fresh := c.spec, !c.configured
	c.spec, c.configured, c.removed = spec.withDigest(), true, false
	changed := !old.sameRun(spec)
	switch {
	case changed && (c.wanted || !spec.OnDemand):
		c.restart()
	case !spec.OnDemand && (fresh || old.OnDemand):
		c.start()
	case spec.OnDemand && !c.wanted && (fresh || changed || !old.OnDemand):
		c.failures, c.callable, c.detail = 0, true, "It starts at the first call."
	}
	if spec.IdleStop != old.IdleStop {
		c.watchIdle()
	}
}

func (c *child) start() {
	c.cancelBackoff()
	c.wanted, c.failures, c.detail = true, 0, "It is being restarted."
	c.touch()
}

func (c *child) restart() {
	c.stopRun()
	c.start()
}

func (c *child) stop(why string) {
	c.cancelBackoff()
	c.stopRun()
	c.wanted, c.failures, c.detail = false, 0, why
	c.callable = c.configured && c.spec.OnDemand && !c.launcher.closed
	if c.callable {
		c.detail += " The next call starts it."
	}
}

func (c *child) stopRun() {
	if c.run != nil {
		c.run.stopping = true
		c.run.pipes.closeStdin()
		c.run.keeper.Stop()
	}
}

func (c *child) cancelBackoff() {
	if c.backoff != nil {
		c.backoff.Stop()
		c.backoff = nil
	}
}

// ended records the end of a run, and decides whether to start another.
func (c *child) ended(r *run, status int) {
	c.run, c.status, c.port, c.endedAt = nil, status, r.port, time.Now()
	if r.stopping || !c.wanted {
		if !c.wanted {
			c.output.sendExit(status)
		}
		return
	}
	if r.pipes != nil && r.pipes.NextQuirks() != c.quirks {
		// It exited at a request that it need not get. The next try does without, and this one counts as no failure.
		c.quirks = r.pipes.NextQuirks()
		return
	}
	if !r.healthySince.IsZero() && time.Since(r.healthySince) >= minHealthyTime || time.Since(r.started) >= minRunTime {
		c.failures = 0
	}
	c.launcher.options.Log.Warn("a child exited", "name", c.spec.Name, "status", status)
	c.failed(fmt.Sprintf("It exited with status %d", status))
}

func (c *child) failed(what string) {
	c.failedOutput = c.output.ofLastRun()
	c.failures++
	switch {
	case c.spec.attached:
		c.wanted, c.callable, c.detail = false, false, what+"."
	case c.failures >= maxFailures:
		c.wanted, c.callable = false, c.spec.OnDemand || c.wasHealthy
		c.detail = fmt.Sprintf("%s, and was given up on after %d failed starts: see `discoverer logs %s`.", what, c.failures, c.spec.Name)
	default:
		c.detail = what + ", and is being started again."
		c.retryAfter(firstBackoff << (c.failures - 1))
		return
	}
	c.output.sendExit(c.status)
}

// retryAfter holds back the next run.
func (c *child) retryAfter(delay time.Duration) {
	var backoff *time.Timer
	backoff = time.AfterFunc(delay, func() {
		c.launcher.update(func() {
			if c.backoff == backoff {
				c.backoff = nil
				c.restarts++
			}
		})
	})
	c.backoff = backoff
}

// hold counts a call, and reports whether that made the child wanted.
func (c *child) hold() (woken bool) {
	c.holds++
	if c.run != nil {
		c.run.called = true
	}
	if c.wanted || !c.callable || c.failures >= maxFailures && time.Since(c.endedAt) < retryCooldown {
		return false
	}
	c.wanted, c.detail = true, "It is being started for a call."
	return true
}

func (c *child) release() {
	c.holds--
	if c.holds == 0 {
		c.touch()
	}
}

func (c *child) touch() {
	c.usedAt = time.Now()
	c.watchIdle()
}

// watchIdle sets the timer for when the child will have been idle for long enough.
func (c *child) watchIdle() {
	switch left := c.spec.IdleStop - time.Since(c.usedAt); {
	case c.spec.IdleStop == 0 || c.run == nil: // a launch calls this again
	case c.idle == nil:
		c.idle = time.AfterFunc(left, func() { c.launcher.update(c.stopIfIdle) })
	default:
		c.idle.Reset(left)
	}
}

func (c *child) stopIfIdle() {
	if !c.running() || c.holds > 0 || c.spec.IdleStop == 0 || time.Since(c.usedAt) < c.spec.IdleStop {
		return
	}
	c.wanted, c.callable, c.failures, c.detail = false, true, 0, "It was idle. The next call starts it."
	time.AfterFunc(idleStopDelay, func() {
		c.launcher.update(func() {
			if !c.wanted {
				c.stopRun()
			}
		})
	})
}

func (c *child) target() discovery.Target {
	state := &discovery.Child{
		Phase: discovery.Stopped, Detail: c.detail, Configured: c.configured, OnDemand: c.callable && !c.wanted && c.failures == 0,
		Lazy: c.configured && c.spec.OnDemand, GivenUp: !c.wanted && c.failures >= maxFailures, Command: c.spec.digest, Dir: c.spec.Dir,
	}
	switch {
	case c.running():
		state.Phase, state.Detail = discovery.Running, ""
	case c.wanted:
		state.Phase = discovery.Restarting
	}
	target := discovery.Target{Name: c.spec.Name, Origin: discovery.OriginStdout, Child: state}
	if c.spec.MCP {
		target.Kind = runtimes.MCP.Name
	}
	if r := c.run; r != nil {
		if r.pipes != nil {
			target.Link = r.pipes
		}
		target.Port, state.Root, state.Started, state.Registration = r.port, r.keeper.PID(), r.started, r.registration
	} else if c.failures > 0 {
		target.Port = c.port // another program on this port may be why it failed
	}
	return target
}
