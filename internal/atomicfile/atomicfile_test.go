package atomicfile

import (
	"os"
	"testing"
	"time"
)

// tests/platforms runs this on Windows too, where an open file cannot be replaced.
func TestAReaderDoesNotFailAWrite(t *testing.T) {
	reader, err := os.CreateTemp("", "atomicfile") // Wine cannot remove a t.TempDir
	if err != nil {
		t.Fatal(err)
	}
	path := reader.Name()
	t.Cleanup(func() { _ = os.Remove(path) })
	time.AfterFunc(100*time.Millisecond, func() { _ = reader.Close() })
	err = Write(path, []byte("new"), 0o600)
	if text, _ := os.ReadFile(path); err != nil || string(text) != "new" {
		t.Errorf("got %q, %v", text, err)
	}
}
