package dispatch

import (
	"context"
	"time"

	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/router"
	"paperclip-discoverer/paperclip"
	"paperclip-discoverer/registry"
)

const (
	// WaitUnhealthy is how long a call waits for a service that is unhealthy or stopped, and waitLoading for one that is loading.
	WaitUnhealthy = 30 * time.Second
	waitLoading   = 5 * time.Minute
	// A wait is counted in steps of at most waitStep, so that time in which the machine slept does not count.
	waitStep = time.Second
)

// waitBudget is how long a call may wait for a service to be healthy, and how much of that it has used.
type waitBudget struct {
	// explicit is set when the caller gave a limit, which then covers all waiting.
	explicit bool
	limit    time.Duration
	// The time spent so far on each kind of wait.
	unhealthy, loading time.Duration
	// refreshed is set once the call has had the registry refreshed.
	refreshed bool
	// unregister tells the registry that the call no longer waits. It is nil while the call does not.
	unregister func()
}

// resolve calls route with the current view. If that fails with router.NotFoundError, it refreshes the registry once and
// tries again. After that it goes on trying only if the caller asked to wait. The caller must call stopWaiting afterwards.
func (d *Dispatcher) resolve(ctx context.Context, c *Call, route func(*view) error) (*view, error) {
	for {
		v := d.viewOf(c)
		err := route(v)
		switch {
		case err == nil || !router.IsNotFound(err):
			return v, err
		case !c.wait.refreshed:
			c.wait.refreshed = true
			d.registry.Refresh(ctx)
		case !c.wait.explicit:
			return nil, err
		default:
			if err := d.awaitChange(ctx, c, v, false, err); err != nil {
				return nil, err
			}
		}
	}
}

// resolveOrAwait is resolve for a call that is to be delivered. While a program is pending,
// the call waits for it rather than be refused, since it may turn out to have what the call needs.
func (d *Dispatcher) resolveOrAwait(ctx context.Context, c *Call, route func(*view) error) (*view, error) {
	for {
		var last *view
		v, err := d.resolve(ctx, c, func(v *view) error {
			last = v
			return route(v)
		})
		if !router.IsNotFound(err) || last.Pending == nil || last.Service(c.Pinned) != nil || apierror.From(err).Code == paperclip.Forbidden {
			return v, err
		}
		if err := d.awaitChange(ctx, c, last, last.Pending.Starting, err); err != nil {
			return nil, err
		}
	}
}

// awaitChange blocks until v is out of date. If the call's wait budget runs out first, it returns timeoutErr.
// The caller must call stopWaiting afterwards.
func (d *Dispatcher) awaitChange(ctx context.Context, c *Call, v *view, loading bool, timeoutErr error) error {
	w := &c.wait
	spent, limit := &w.unhealthy, WaitUnhealthy
	if w.explicit {
		limit = w.limit
	} else if loading {
		spent, limit = &w.loading, waitLoading
	}
	for *spent < limit {
		if w.unregister == nil {
			w.unregister = d.registry.Wait()
		}
		step, began := min(waitStep, limit-*spent), time.Now()
		select {
		case <-v.Replaced():
			*spent += min(time.Since(began), step)
			return nil
		case <-time.After(step):
			*spent += step
		case <-ctx.Done():
			return errCancelled()
		case <-d.Stopping():
			return errStopping()
		}
	}
	return timeoutErr
}

// awaitTurn blocks a queued call until it should ask for a slot again. That time does not count against its wait budget.
func (d *Dispatcher) awaitTurn(ctx context.Context, c *Call, v *view, ticket *registry.Ticket) {
	c.stopWaiting()
	select {
	case <-ticket.Ready():
	case <-v.Replaced():
	case <-ctx.Done():
	case <-d.Stopping():
	}
}

func (c *Call) stopWaiting() {
	if c.wait.unregister != nil {
		c.wait.unregister()
		c.wait.unregister = nil
	}
}

func (c *Call) errUnavailable(name string, status registry.Status, detail string) error {
	return apierror.New(paperclip.UpstreamUnavailable, name,
		"%s The call was not delivered, and is safe to send again.", StatusText(c.Principal, name, status, detail))
}

func errCancelled() error {
	return apierror.New(paperclip.UpstreamUnavailable, "", "the call was cancelled before it was delivered")
}

func errStopping() error {
	return apierror.New(paperclip.UpstreamUnavailable, "agent", "the agent is stopping, and did not deliver the call").WithRemedy("start it with `discoverer up`")
}
