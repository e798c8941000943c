// Package atomicfile replaces files whole: no reader sees half of one, and a full disk leaves the old one.
package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"paperclip-discoverer/internal/syserr"
)

// Write puts content at path with the given mode, whatever was there.
func Write(path string, content []byte, mode fs.FileMode) error {
	draft, err := os.CreateTemp(filepath.Dir(path), "new-*")
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	_, err = draft.Write(content)
	if err = errors.Join(err, draft.Chmod(mode), draft.Close()); err == nil {
		err = replace(draft.Name(), path)
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", path, errors.Join(err, os.Remove(draft.Name())))
	}
	return nil
}

// replace renames a file over another. On Windows it waits for readers of that one, such as our own commands or a virus scanner.
func replace(from, to string) error {
	for deadline := time.Now().Add(2 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		if err := os.Rename(from, to); !syserr.FileInUse(err) || time.Now().After(deadline) {
			return err
		}
	}
}
