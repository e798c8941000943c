package registry

import (
	"errors"
	"net"
	"reflect"
	"sync"
	"time"

	"paperclip-discoverer/internal/runtimes"
)

const (
	checkIdle    = 30 * time.Second
	checkWatched = 3 * time.Second
	// A child on stdio is checked less often: its exit needs no check, and there may be many.
	checkStdioIdle    = time.Minute
	checkStdioWatched = 10 * time.Second
	// checkSlow is how long a check may take before other copies of a model are preferred.
	checkSlow = time.Second
	// checkDeadline is how long a service that has none of our calls may take to answer a check.
	checkDeadline = 3 * time.Second
	// maxIdentifyBackoff is the longest interval between probes of a socket that has not been identified.
	maxIdentifyBackoff = time.Minute
)

var errNoAnswer = errors.New("it does not answer its health check")

// prober schedules the probes of the table's endpoints, one at a time for each, and records their results.
type prober struct {
	table  *table
	demand *demand
	// locked runs a function under the registry's lock. All of the prober's methods need that lock.
	locked    func(func())
	describer *describer
	running   sync.WaitGroup
}

func newProber(t *table, d *demand, locked func(func()), describer *describer) *prober {
	return &prober{table: t, demand: d, locked: locked, describer: describer}
}

// stop waits for the probes of closed endpoints to end. It is the one method that must not have the lock.
func (p *prober) stop() {
	defer p.describer.cancel()
	defer time.AfterFunc(time.Second, p.describer.cancel).Stop()
	p.running.Wait()
}

// startDue starts the probes that are due, and notes the checks that are late. It returns when it next has work.
func (p *prober) startDue(now time.Time) (next time.Time) {
	next = now.Add(time.Hour)
	for _, e := range p.table.endpoints {
		if _, keyErr := p.table.keyOf(e); e.rejected != "" || keyErr != nil {
			continue
		}
		e.noteCalls(now)
		if e.probeStarted.IsZero() {
			if due := p.due(e, now); due.After(now) {
				next = earlier(next, due)
				continue
			}
			p.start(e, now)
		}
		if e.kind == nil || e.failure != nil {
			continue
		}
		if slow := e.probeStarted.Add(checkSlow); slow.After(now) {
			next = earlier(next, slow)
		} else if !e.overdue {
			e.overdue, p.table.stale = true, true
		}
		if deadline := e.idleSince.Add(checkDeadline); deadline.After(now) {
			next = earlier(next, deadline)
		} else {
			p.markFailed(e, errNoAnswer, now)
		}
	}
	return next
}

// due returns when to probe an endpoint next. The interval for one that is not healthy
// grows with the time that it has been so, and is shorter while there is demand.
func (p *prober) due(e *endpoint, now time.Time) time.Time {
	unhealthyFor := e.lastProbe.Sub(e.unhealthySince)
	var interval time.Duration
	switch {
	case e.outdated:
		return e.lastProbe.Add(min(e.minInterval(), 2*time.Second))
	case errors.Is(e.failure, errAwaitingLine):
		return e.opened.Add(registrationGrace)
	case errors.Is(e.failure, runtimes.ErrNotReady) && p.demand.any():
		interval = clamp(unhealthyFor/8, 20*time.Millisecond, time.Second)
	case e.kind == nil && (p.demand.any() || e.Target != nil && e.Target.Child != nil):
		interval = clamp(unhealthyFor/8, 20*time.Millisecond, maxIdentifyBackoff)
	case e.kind == nil:
		interval = clamp(unhealthyFor/2, 50*time.Millisecond, maxIdentifyBackoff)
	case e.kind.SpeaksMCP && e.Link() != nil && p.demand.watchers > 0:
		interval = checkStdioWatched
	case e.kind.SpeaksMCP && e.Link() != nil:
		interval = checkStdioIdle
	case p.demand.watchers > 0 || e.Target != nil && e.Target.CopyOf != "" ||
		!e.unansweredSince.IsZero() && now.Sub(e.unansweredSince) >= checkSlow:
		interval = checkWatched
	default:
		interval = checkIdle
	}
	if e.kind != nil && !e.healthy() {
		interval = clamp(unhealthyFor/4, 100*time.Millisecond, interval)
	}
	if p.demand.waiters > 0 && e.entry != nil && !e.healthy() {
		interval = min(interval, clamp(unhealthyFor/100, 15*time.Millisecond, 250*time.Millisecond))
	}
	if check, _ := p.demand.needsProbe(e); check || e.overdue && e.healthy() || e.revision() != e.probedRevision {
		interval = 0
	}
	return e.lastProbe.Add(max(interval, e.minInterval()))
}

// minInterval is the least time between probes, which spares other machines and paid APIs.
func (e *endpoint) minInterval() time.Duration {
	switch {
	case e.Listener() != nil || e.Link() != nil:
		return 0
	case e.URL.Scheme == "https" && e.healthy() && !e.overdue:
		return 5 * time.Minute
	case e.URL.Scheme == "https":
		return 2 * time.Second
	}
	return 200 * time.Millisecond
}

// noteCalls restarts the deadline of a check if one of our calls is running or was answered: a busy service may be slow to answer one.
// Calls that cannot connect or were abandoned do not count, or they would keep a dead service healthy for ever.
func (e *endpoint) noteCalls(now time.Time) {
	if e.entry == nil {
		return
	}
	running, answers := e.entry.limiter.answered()
	if answers != e.answersSeen {
		e.answersSeen, e.lastAnswer, e.idleSince, e.unansweredSince = answers, now, now, time.Time{}
	}
	if running > e.client.Pool.Dialing() {
		e.idleSince = now
	}
	if running == 0 {
		e.unansweredSince = time.Time{}
	} else if e.unansweredSince.IsZero() {
		e.unansweredSince = now
	}
}

// markAbandoned follows a call that got no byte in reply. The service is unhealthy if nothing has come from it for a check's deadline.
func (p *prober) markAbandoned(e *endpoint, now time.Time) {
	e.noteCalls(now)
	silent := !e.probeStarted.IsZero() && min(now.Sub(e.probeStarted), now.Sub(e.lastAnswer)) >= checkDeadline
	if silent && e.failure == nil && e.unansweredSince.IsZero() {
		p.markFailed(e, errNoAnswer, now)
	}
	e.overdue, p.table.stale = true, true
}

// markFailed makes an endpoint unhealthy until it answers a check.
func (p *prober) markFailed(e *endpoint, err error, now time.Time) {
	if e.healthy() {
		e.unhealthySince = now
	}
	e.failure, e.descriptionStale = err, true
	p.table.stale = true
}

// reset has every endpoint identified or described again.
func (p *prober) reset() {
	for _, e := range p.table.endpoints {
		if e.Forbidden == "" {
			e.rejected, e.lastProbe, e.unhealthySince, e.forceDescribe = "", time.Time{}, time.Time{}, true
		}
	}
	p.table.stale = true
}

func (p *prober) start(e *endpoint, now time.Time) {
	q := probe{Candidate: e.Candidate, probeResult: e.probeResult, client: e.client, describer: p.describer, severalPorts: e.severalPorts}
	_, asked := p.demand.needsProbe(e)
	q.redescribe = (asked || e.descriptionStale) && e.described.Description != nil && e.outcome.Result == resultHarmless
	q.reidentify = e.forceDescribe && e.outcome.Result != "" && !q.redescribe
	q.awaitLine = e.Target != nil && e.Target.Child != nil && e.Registration == nil && now.Before(e.opened.Add(registrationGrace))
	if e.forceDescribe && e.kind == nil {
		q.outcome = outcome{}
	}
	e.probeStarted, e.idleSince, e.probedRevision = now, now, e.revision()
	e.descriptionStale, e.forceDescribe, e.outdated = false, false, false
	ctx := e.ctx
	p.running.Go(func() {
		q.run(ctx)
		p.locked(func() { p.record(e, &q) })
	})
}

// record stores the result of a finished probe.
func (p *prober) record(e *endpoint, q *probe) {
	began, result := e.probeStarted, q.probeResult
	e.probeStarted = time.Time{}
	if result.outcome.Result == resultDropped && e.ctx.Err() != nil {
		p.table.stale = true // the snapshot tells of the exit
	}
	if e.ctx.Err() != nil || q.client.Key != e.client.Key {
		return // the endpoint is gone, or has a new key and is due again
	}
	if result.kind == nil && q.Registration == nil && e.Registration != nil {
		return // it registered during the probe, which counts for more than its answer
	}
	e.lastProbe = began
	if e.kind != nil && timedOut(result.failure) && e.failure == nil {
		return // it was busy with our calls: an idle service would have been marked failed at checkDeadline
	}
	if e.overdue || result.outcome != e.outcome || result.kind != e.kind || result.rejected != e.rejected || result.described.Description != e.described.Description ||
		explain(result.failure) != explain(e.failure) || !reflect.DeepEqual(result.state, e.state) {
		p.table.stale = true
	}
	e.probeResult, e.overdue = result, false
	p.followChanges(e)
	e.conformance.Note(result.described.Quirks)
	switch {
	case e.healthy():
		e.unhealthySince, e.wasHealthy = time.Time{}, true
	case e.unhealthySince.IsZero():
		e.unhealthySince = began
	}
	if e.kind != nil && !e.healthy() {
		e.descriptionStale = true // after an outage it may be a new version
	}
}

// timedOut covers a context's deadline and a socket's, either of which may end a dial.
func timedOut(err error) bool {
	slow, ok := errors.AsType[net.Error](err)
	return ok && slow.Timeout()
}
