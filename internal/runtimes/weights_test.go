package runtimes

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWhichWeightsDiffer(t *testing.T) {
	dir, base := t.TempDir(), strings.Repeat("w", 5<<20)
	tuned := base[:3<<20] + strings.Repeat("t", len(base)/100) + base[3<<20+len(base)/100:]
	for name, text := range map[string]string{
		"base": base, "copy": base, "tuned": tuned, "longer": base + "w",
		"a-00001-of-00002.gguf": "head", "a-00002-of-00002.gguf": "one", "b-00001-of-00002.gguf": "head", "b-00002-of-00002.gguf": "two",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	own, foreign := &Client{Local: true, Process: Process{Dir: dir}}, &Client{Local: true}
	of := func(c *Client, name string, args ...string) *Weights {
		return c.weights(filepath.Join(dir, name), args, nil)
	}
	for why, c := range map[string]struct {
		a, b   *Weights
		differ bool
	}{
		"a copy":                 {of(own, "base"), of(own, "copy"), false},
		"a fine-tune":            {of(own, "base"), of(own, "tuned"), true},
		"a longer file":          {of(own, "base"), of(own, "longer"), true},
		"a later shard":          {of(own, "a-00001-of-00002.gguf"), of(own, "b-00001-of-00002.gguf"), true},
		"an adapter":             {of(own, "base"), of(own, "base", "--lora", "x"), true},
		"one adapter":            {of(own, "base", "--lora", "./x"), of(own, "base", "--lora", "x", "-c", "9"), false},
		"files that are gone":    {of(own, "gone"), of(own, "lost"), true},
		"another account's copy": {of(own, "base"), of(foreign, "copy"), true},
		"its use of our file":    {of(own, "base"), of(foreign, "base"), false},
	} {
		if c.a.Differ(c.b) != c.differ || c.b.Differ(c.a) != c.differ {
			t.Errorf("%s: want %v", why, c.differ)
		}
	}
}

func TestWhichOllamaRecipesDiffer(t *testing.T) {
	const base = "# FROM a:latest\n\nFROM /one/blobs/sha256-aa\nSYSTEM Be brief.\nPARAMETER top_k 1\nPARAMETER stop x\nPARAMETER num_ctx 9\n"
	for _, c := range []struct {
		old, new string
		differ   bool
	}{
		{"a:latest", "b:latest", false},
		{"/one/blobs/", `C:\My models\blobs\`, false},
		{"top_k 1\nPARAMETER stop x", "stop x\nPARAMETER top_k 1", false},
		{"num_ctx 9", "num_gpu 1", false},
		{"sha256-aa", "sha256-ab", true},
		{"SYSTEM", "ADAPTER /one/blobs/sha256-cc\nSYSTEM", true},
		{"brief", "rude", true},
		{"top_k 1", "top_k 2", true},
	} {
		if (ollamaRecipe(base) != ollamaRecipe(strings.Replace(base, c.old, c.new, 1))) != c.differ {
			t.Errorf("with %q: want %v", c.new, c.differ)
		}
	}
	if recipe := ollamaRecipe("# made by hand\nFROM a:latest\n"); recipe != "" {
		t.Errorf("a Modelfile with no weights has the recipe %s", recipe)
	}
}
