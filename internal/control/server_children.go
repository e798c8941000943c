package control

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"paperclip-discoverer/internal/launcher"
	"paperclip-discoverer/registry"
)

// progressInterval is the longest that a request for a child's progress goes unanswered.
const progressInterval = 2 * time.Second

func (s *Server) readLaunch(r *http.Request, replaces bool) (launcher.Spec, error) {
	var launch Launch
	body, err := io.ReadAll(r.Body) // to its end, or net/http would not notice the command leaving
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(body)).Decode(&launch)
	}
	if launch.Guessed {
		launch.Name = s.Launcher.FreeName(launch.Spec, replaces, func(name string) bool { return s.Registry.NameTaken(name, launch.Dir) })
	}
	return launch.Spec, cmp.Or(err, s.Registry.CheckName(launch.Name))
}

func (s *Server) startChild(_ http.ResponseWriter, r *http.Request) (any, error) {
	spec, err := s.readLaunch(r, true)
	if err != nil {
		return nil, err
	}
	return spec.Name, s.Launcher.Start(spec)
}

func (s *Server) resumeChild(_ http.ResponseWriter, r *http.Request) (any, error) {
	return struct{}{}, s.Launcher.Resume(r.PathValue("name"))
}

func (s *Server) restartChild(_ http.ResponseWriter, r *http.Request) (any, error) {
	return struct{}{}, s.Launcher.Restart(r.PathValue("name"))
}

func (s *Server) stopChild(_ http.ResponseWriter, r *http.Request) (any, error) {
	return struct{}{}, s.Launcher.Stop(r.Context(), r.PathValue("name"))
}

// awaitChild answers as soon as a child is healthy or has failed, or else after progressInterval.
func (s *Server) awaitChild(_ http.ResponseWriter, r *http.Request) (any, error) {
	name := r.PathValue("name")
	defer s.Registry.Wait()()
	deadline := time.After(progressInterval)
	for stuck := true; ; {
		children, changed := s.Launcher.Children()
		i := slices.IndexFunc(children, func(c launcher.Status) bool { return c.Name == name })
		if i < 0 {
			return nil, fmt.Errorf("%s was removed while it was starting", name)
		}
		p := Progress{Child: children[i]}
		snapshot := s.Registry.RefreshIfStale(r.Context())
		service := snapshot.Service(name)
		if service != nil {
			p.Service = service.Listing
		}
		// A failing health check may be a model loading. A port that is taken or wrong will not recover.
		stuck = stuck && service != nil && service.Status == registry.StatusUnhealthy && service.Client == nil
		select {
		case <-changed: // the child's status and the snapshot may be of different runs
		default:
			running := p.Child.Phase == launcher.Running
			// paperclip.describe may have caused the first exit. It is not sent again, so wait for the next run.
			probeMayHaveKilled := p.Child.Failures == 1 && service != nil && service.ProbeUnanswered
			p.Done = p.Child.Phase == launcher.Stopped || !running && p.Child.Failing && !probeMayHaveKilled || running && p.Service.Status == registry.StatusHealthy
		}
		if p.Done {
			return p, nil
		}
		select {
		case <-changed:
		case <-snapshot.Replaced():
		case <-deadline:
			if stuck {
				s.Launcher.MarkStuck(name)
			}
			p.Done = stuck
			return p, nil
		case <-r.Context().Done():
			return nil, r.Context().Err()
		}
	}
}

func (s *Server) followChild(w http.ResponseWriter, r *http.Request) (any, error) {
	follower, err := s.Launcher.Follow(r.PathValue("name"))
	if err != nil {
		return nil, err
	}
	defer follower.Close()
	sendOutput(r.Context(), w, r.PathValue("name"), follower)
	return nil, nil
}

// runChild keeps a child for as long as the connection lasts, so that it ends even with a command that is killed.
func (s *Server) runChild(w http.ResponseWriter, r *http.Request) (any, error) {
	spec, err := s.readLaunch(r, false)
	if err != nil {
		return nil, err
	}
	follower, leave, err := s.Launcher.Attach(spec)
	if err != nil {
		return nil, err
	}
	defer leave()
	sendOutput(r.Context(), w, spec.Name, follower)
	return nil, nil
}

// sendOutput streams JSON values: the child's name, and then its events.
func sendOutput(ctx context.Context, w http.ResponseWriter, name string, follower *launcher.Follower) {
	encoder := json.NewEncoder(w)
	err := encoder.Encode(name)
	for err == nil {
		if err := http.NewResponseController(w).Flush(); err != nil {
			return
		}
		var events []launcher.Event
		events, err = follower.Next(ctx)
		for _, event := range events {
			_ = encoder.Encode(event) // Flush reports it
		}
	}
}
