package bridge

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func TestAStalledMCPClientIsDroppedOnlyWhileMemoryIsShort(t *testing.T) {
	for _, short := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			ours, theirs := net.Pipe()
			message, failure := bytes.Repeat([]byte("0123456"), writePiece), make(chan error, 1)
			go func() {
				_, err := stallGuard{ours, func() bool { return short }}.Write(message)
				failure <- err
			}()
			got := make([]byte, len(message))
			first, _ := theirs.Read(got[:100])
			time.Sleep(time.Hour)
			_, err := io.ReadFull(theirs, got[first:])
			if dropped := errors.Is(<-failure, os.ErrDeadlineExceeded) && err != nil; dropped != short || !short && !bytes.Equal(got, message) {
				t.Errorf("with memory short = %v: dropped = %v, and the read ended with %v", short, dropped, err)
			}
		})
	}
}
