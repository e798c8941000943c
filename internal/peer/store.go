package peer

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"paperclip-discoverer/internal/atomicfile"
	"paperclip-discoverer/internal/discovery"
	"paperclip-discoverer/internal/usertext"
)

const (
	fileVersion = 1
	maxFileSize = 4 << 20
	maxPairings = 64
)

// stored is the content of the pairings file.
type stored struct {
	Version int `json:"version"`
	// Identity is made at the first invitation or join.
	Identity *identity `json:"identity"`
	Pairings []pairing `json:"pairings"`
}

// pairing is another machine. Two that have joined each other have one pairing each.
type pairing struct {
	Name        string      `json:"name"`
	Fingerprint Fingerprint `json:"fingerprint"`
	Since       time.Time   `json:"since"`
	// Invited is set when it may use this machine's services.
	Invited bool `json:"invited,omitempty"`
	// Addresses are set when this machine uses its services.
	Addresses []string `json:"addresses,omitempty"`
	// Told is where it last said that it is.
	Told whereabouts `json:"told,omitzero"`
	// Services are those that it shared last. They are listed from the start, so that a first call waits for the link.
	Services []string `json:"services,omitempty"`
}

// fileError says that the pairings file cannot be used. The file is then never written.
type fileError struct {
	path  string
	cause error
}

func (e fileError) Error() string { return fmt.Sprintf("read the pairings in %s: %v", e.path, e.cause) }
func (e fileError) Unwrap() error { return e.cause }
func (fileError) Remedy() string  { return "Restore the file; or delete it, and pair again." }

// readFile returns the pairings at path. A missing file has none.
func readFile(path string) (stored, error) {
	text, err := usertext.ReadFile(path, maxFileSize)
	if errors.Is(err, fs.ErrNotExist) {
		return stored{Version: fileVersion}, nil
	}
	var s stored
	if err == nil {
		err = json.Unmarshal(text, &s)
	}
	if s.Version > fileVersion {
		err = errors.New("a newer version of discoverer wrote it")
	}
	if err == nil {
		err = s.check()
	}
	if err != nil {
		return stored{}, fileError{path, err}
	}
	return s, nil
}

func (s *stored) check() error {
	if s.Version != fileVersion || s.Identity == nil || len(s.Identity.Certificate) == 0 {
		return errors.New("it lacks its version or this machine's certificate")
	}
	names := map[string]bool{}
	for _, p := range s.Pairings {
		if err := errors.Join(checkName(p.Name), checkAddresses(p.Addresses)); err != nil {
			return err
		}
		if names[p.Name] {
			return fmt.Errorf("two pairings are named %s", p.Name)
		}
		names[p.Name] = true
	}
	_, err := s.Identity.tlsConfig(nil)
	return err
}

func (s *stored) write(path string) error {
	text, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.Write(path, append(text, '\n'), 0o600)
}

// find returns the pairing with that certificate, or nil.
func (s *stored) find(f Fingerprint) *pairing {
	return s.first(func(p pairing) bool { return p.Fingerprint == f })
}

// named returns the pairing of that name, or nil.
func (s *stored) named(name string) *pairing {
	return s.first(func(p pairing) bool { return p.Name == name })
}

func (s *stored) first(match func(pairing) bool) *pairing {
	if i := slices.IndexFunc(s.Pairings, match); i >= 0 {
		return &s.Pairings[i]
	}
	return nil
}

// add returns the pairing with that certificate. If there is none it makes one, under a free name like the one that the machine gives.
func (s *stored) add(f Fingerprint, name string) (*pairing, error) {
	if known := s.find(f); known != nil {
		return known, nil
	}
	if len(s.Pairings) >= maxPairings {
		return nil, fmt.Errorf("a machine has at most %d pairings: end one with `discoverer unpair`", maxPairings)
	}
	name = machineName(name)
	free := name
	for n := 2; s.named(free) != nil; n++ {
		free = name + "-" + strconv.Itoa(n)
	}
	s.Pairings = append(s.Pairings, pairing{Name: free, Fingerprint: f, Since: time.Now().UTC().Truncate(time.Second)})
	return &s.Pairings[len(s.Pairings)-1], nil
}

// machineName makes a machine's name of a host name. It has no dot, so that MACHINE.SERVICE of two machines cannot be one name.
func machineName(host string) string {
	const longest = 32
	label, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(host)), ".")
	if label == "" {
		return "peer"
	}
	name := []rune(discovery.CleanName(label))
	return string(name[:min(len(name), longest)])
}

func checkName(name string) error {
	if discovery.CleanName(name) != name || strings.Contains(name, ".") {
		return fmt.Errorf("%q cannot be a machine's name, which has only letters, digits, _ and -", name)
	}
	return nil
}

func ownName() string {
	host, _ := os.Hostname() // machineName has a word for none
	return machineName(host)
}
