package memory

import (
	"io"
	"os"
	"sync"
	"time"
)

const (
	// spoolCheck is how often a reply that is still being sent looks whether others need its memory.
	spoolCheck = 250 * time.Millisecond
	// maxSpooled bounds the disk that all spools take. Past it, replies stay in memory.
	maxSpooled = 2 << 30
)

// Spool reads out a reply. If the reader is slow while the budget is short, what is left
// moves to a temporary file and its memory is given back, so that a slow reader slows only itself.
type Spool struct {
	budget      *Budget
	reservation *Reservation
	// keep is what the reservation shrinks to.
	keep int64
	dir  string

	mu    sync.Mutex
	timer *time.Timer
	// The unread part is in rest, or else in file, which has fileSize bytes.
	rest     []byte
	file     *os.File
	fileSize int64
}

// Spool returns a reader of body, for which r is the reservation. The caller must keep no reference to body, and must close the spool.
// keep is how much of r is for something else. dir takes the temporary file.
func (b *Budget) Spool(body []byte, r *Reservation, keep int64, dir string) *Spool {
	s := &Spool{budget: b, reservation: r, keep: keep, dir: dir, rest: body}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timer = time.AfterFunc(spoolCheck, s.check)
	return s
}

func (s *Spool) Read(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file != nil {
		return s.file.Read(p)
	}
	if len(s.rest) == 0 {
		return 0, io.EOF
	}
	n := copy(p, s.rest)
	s.rest = s.rest[n:]
	return n, nil
}

// Close removes the file, if there is one.
func (s *Spool) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timer.Stop()
	s.rest = nil
	s.removeFile()
	return nil
}

func (s *Spool) check() {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.rest == nil:
	case !s.budget.IsShort():
		s.timer.Reset(spoolCheck)
	case s.moveToFile():
		s.rest = nil
		s.budget.Shrink(s.reservation, s.keep)
	default:
		s.removeFile()
		s.timer.Reset(10 * time.Second)
	}
}

// moveToFile reports whether the disk took the rest of the reply.
func (s *Spool) moveToFile() bool {
	s.fileSize = int64(len(s.rest))
	if s.budget.spooled.Add(s.fileSize) > maxSpooled {
		return false
	}
	var err error
	if s.file, err = os.CreateTemp(s.dir, "reply"); err != nil {
		return false
	}
	_ = os.Remove(s.file.Name()) // so that a crash leaves nothing behind; Windows allows it only after Close
	_, err = s.file.WriteAt(s.rest, 0)
	return err == nil
}

func (s *Spool) removeFile() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
	s.budget.spooled.Add(-s.fileSize)
	s.file, s.fileSize = nil, 0
}
