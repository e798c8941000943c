// Package doctor finds out why something is missing or failing, and says how to fix it.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"

	"paperclip-discoverer/extension"
	"paperclip-discoverer/internal/agent"
	"paperclip-discoverer/internal/apierror"
	"paperclip-discoverer/internal/config"
	"paperclip-discoverer/internal/control"
	"paperclip-discoverer/internal/statedir"
	"paperclip-discoverer/internal/version"
)

// Level says how much a finding matters.
type Level string

// The levels. A Note may be just as the user wants it.
const (
	OK      Level = "ok"
	Note    Level = "note"
	Problem Level = "problem"
)

// Finding is one thing that was checked. All but an OK one have a Remedy.
type Finding struct {
	Level   Level  `json:"level"`
	Subject string `json:"subject"`
	Message string `json:"message"`
	Remedy  string `json:"remedy,omitempty"`
}

// report collects the findings of one run.
type report struct {
	home     statedir.Home
	findings []Finding
}

func (r *report) add(level Level, subject, remedy, format string, args ...any) {
	r.findings = append(r.findings, Finding{level, subject, fmt.Sprintf(format, args...), remedy})
}

func (r *report) addError(subject string, err *apierror.Error) {
	r.add(Problem, subject, sentence(err.Remedy), "%s", sentence(err.Message))
}

// Run checks the agent, its config, the extension and every service. With no agent running it scans by itself.
func Run(ctx context.Context, home statedir.Home) ([]Finding, error) {
	r := &report{home: home}
	cfg, configErr := config.Load(home.ConfigFile)
	client := control.NewClient(home)
	status, err := client.Status(ctx)
	running := !errors.Is(err, control.ErrNotRunning)
	if errors.Is(err, control.ErrUnresponsive) {
		r.addError("agent", control.ErrUnresponsive)
		return r.findings, nil
	} else if running && err != nil {
		return nil, err
	}
	r.checkAgent(running, status, cfg)
	r.checkConfig(running, configErr)
	r.checkExtension(status)
	if !running {
		if configErr != nil {
			return r.findings, nil //nolint:nilerr // it is reported above; without the config we do not know which ports may be probed
		}
		if client, err = agent.NewInProcess(ctx, home); err != nil {
			return nil, err
		}
		defer client.Release()
	}
	discovery, err := client.Discovery(ctx)
	if err == nil {
		status, err = client.Status(ctx)
	}
	if err != nil {
		return nil, err
	}
	r.checkSources(status, configErr != nil)
	r.checkPeers(status.Peers)
	r.checkImports(status, cfg)
	r.checkServices(discovery, status)
	return r.findings, nil
}

func (r *report) checkAgent(running bool, status control.Status, cfg config.Config) {
	switch {
	case !running:
		r.add(Problem, "agent", "Run `discoverer up`, or `discoverer autostart on` to start it at each login.", "It is not running.")
		if err := agent.CheckListen(cfg.Listen); err != nil {
			r.add(Problem, "port", "Free the port, or set listen in "+config.Locate(r.home.ConfigFile)+".", "The agent cannot listen: %s.",
				apierror.From(err).Message)
		}
	case status.Version != version.Version:
		r.add(Problem, "agent", "Run `discoverer down`, then `discoverer up`.", "Version %s is running, but this is %s.", status.Version, version.Version)
	case status.Drain() != "":
		r.add(Note, "agent", "To have one that stays, run `discoverer down`, then `discoverer up`.", "%s", status.Drain())
	default:
		r.add(OK, "agent", "", "Version %s is running at %s.", status.Version, status.URL)
	}
}

func (r *report) checkConfig(running bool, configErr error) {
	file := config.Locate(r.home.ConfigFile)
	switch _, err := os.Stat(file); {
	case configErr != nil && running:
		r.add(Problem, "config", "Mend the file. Until then the last good config applies.", "%v", configErr)
	case configErr != nil:
		r.add(Problem, "config", "Mend the file. Until then the agent will not start.", "%v", configErr)
	case err != nil:
		r.add(OK, "config", "", "There is no %s, so the defaults apply.", file)
	default:
		r.add(OK, "config", "", "%s is valid.", file)
	}
}

func (r *report) checkExtension(status control.Status) {
	const reload = "click its reload button on chrome://extensions."
	const reinstall = "Run `discoverer extension install`, then " + reload
	dir, err := r.home.ExtensionDir()
	if err != nil && !status.Pairing.Refused {
		r.add(Note, "extension", "Run `discoverer extension install` if you need it.", "It is not installed. Pages on localhost work without it.")
		return
	}
	url, _ := r.home.URL() // a broken config has its own finding
	secret, err := r.home.PairingSecret()
	if err == nil {
		err = extension.Check(dir, url, secret)
	}
	switch paired := status.Pairing.Version; {
	case err != nil && dir != "":
		r.add(Problem, "extension", reinstall, "The copy in %s %v.", dir, err)
	case status.Pairing.Refused:
		r.add(Problem, "extension", reinstall, "The last extension that connected could not prove its pairing.")
	case paired != "" && paired != version.Version:
		r.add(Problem, "extension", "In the browser, "+reload, "The browser still runs version %s.", paired)
	case paired == "":
		r.add(Note, "extension", `If it is not loaded yet, choose that folder under "Load unpacked" on chrome://extensions.`,
			"It is in %s, and has not connected since the agent started.", dir)
	default:
		r.add(OK, "extension", "", "Version %s is paired.", paired)
	}
}
