package runtimes

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// A sample is this many blocks of a file, evenly spaced. It misses a change to one hundredth of the weights once in 30,000 times.
const sampleBlocks, sampleBlockSize, sampleTimeout = 1024, 1024, 3 * time.Second

// Weights are the files from which a server of this machine has a model.
type Weights struct {
	// path may also be a folder, or a repository's name.
	path string
	// adapters are the options that change the model after it is read.
	adapters string
	// sample returns "" where the file cannot be read.
	sample func() string
}

// Differ reports whether two models are not known to be from equal files. Under two paths it reads a sample of each, once.
func (w *Weights) Differ(o *Weights) bool {
	if w.adapters != o.adapters {
		return true
	}
	return w.path != o.path && (w.sample() == "" || w.sample() != o.sample())
}

// weights returns those of a whole path, or nil for none. args are the options of the server that loaded them.
// It returns last if that is the same, so that a check changes no snapshot.
func (c *Client) weights(path string, args []string, last *Weights) *Weights {
	if path == "" {
		return nil
	}
	w := &Weights{path: strings.Clone(path), sample: func() string { return "" }}
	for i, arg := range args[:max(0, len(args)-1)] {
		if slices.Contains([]string{"--lora", "--lora-scaled", "--lora_path", "--control-vector", "--control-vector-scaled"}, arg) {
			w.adapters += arg + " " + c.localPath(args[i+1]) + "\n"
		}
	}
	if last != nil && last.path == w.path && last.adapters == w.adapters {
		return last
	}
	// Another account's server must not choose what we read, and a container's paths are not ours.
	if c.Process.Dir != "" && filepath.IsAbs(path) {
		w.sample = sync.OnceValue(func() string { return sampleInTime(w.path) })
	}
	return w
}

// localPath returns the whole of a path that a server of this machine gives, or "".
func (c *Client) localPath(path string) string {
	switch {
	case c.Local && filepath.IsAbs(path):
		return filepath.Clean(path)
	case path != "" && c.Process.Dir != "":
		return filepath.Join(c.Process.Dir, path)
	}
	return ""
}

// weightsIn returns the Weights that a model had in an earlier state, or nil.
func weightsIn(previous State, name string) *Weights {
	if i, ok := search(previous.Models, name); ok {
		return previous.Models[i].Weights
	}
	return nil
}

// sampleInTime gives up on a slow volume, since calls wait for it.
func sampleInTime(path string) string {
	done := make(chan string, 1)
	go func() { done <- sampleShards(path) }()
	select {
	case sample := <-done:
		return sample
	case <-time.After(sampleTimeout):
		return ""
	}
}

// sampleShards returns a digest of a sample of a GGUF file, and of its further shards, or "".
func sampleShards(first string) string {
	hash := sha256.New()
	if !sampleFile(hash, first) {
		return ""
	}
	if i := strings.LastIndex(first, "-00001-of-"); i >= 0 {
		for n := 2; sampleFile(hash, fmt.Sprintf("%s-%05d%s", first[:i], n, first[i+len("-00001"):])); {
			n++
		}
	}
	return string(hash.Sum(nil))
}

// sampleFile writes a file's size and its sample to w, and reports whether it could read them. A small file is its own sample.
func sampleFile(w io.Writer, path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }() // it was only read
	fmt.Fprintln(w, info.Size())
	block := make([]byte, sampleBlockSize)
	for at := int64(0); at < info.Size(); at += max(sampleBlockSize, info.Size()/sampleBlocks) {
		if _, err := io.CopyBuffer(w, io.NewSectionReader(file, at, sampleBlockSize), block); err != nil {
			return false
		}
	}
	return true
}

// ollamaRecipe returns a digest of what makes a model in the Modelfile that Ollama shows, or "" if that names no weights.
// Ollama's own digest also covers the folder in which a model was created, and settings that only fit it to a machine.
func ollamaRecipe(modelfile string) string {
	_, rest, _ := strings.Cut(modelfile, "\nFROM ") // comments with the model's name come first
	if first, _, _ := strings.Cut(rest, "\n"); !strings.Contains(first, "sha256-") {
		return ""
	}
	var lines, parameters []string
	for line := range strings.Lines("FROM " + rest) {
		word, value, _ := strings.Cut(line, " ")
		name, _, _ := strings.Cut(value, " ")
		switch blob := strings.LastIndex(value, "sha256-"); {
		case (word == "FROM" || word == "ADAPTER") && blob >= 0:
			lines = append(lines, word+value[blob:])
		case word != "PARAMETER":
			lines = append(lines, line)
		case !slices.Contains([]string{"num_ctx", "num_batch", "num_gpu", "main_gpu", "num_thread", "use_mmap"}, name):
			parameters = append(parameters, line)
		}
	}
	slices.Sort(parameters) // they come in no fixed order
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(append(lines, parameters...), ""))))
}
