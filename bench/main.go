//go:build linux

// Command bench measures discoverer beside its peers, and prints the figures and their ratios.
// `make bench` runs it in private namespaces; docs/performance.md has the method.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
)

// peers holds the paths of the optional programs to compare with. One that is empty is left out.
type peers struct{ baseline, llamaSwap, olla, supergateway, mcpproxy string }

func main() {
	log.SetFlags(0)
	if len(os.Args) > 1 && os.Args[1] == "service" {
		runService(os.Args[2:])
		return
	}
	var peers peers
	flag.StringVar(&peers.baseline, "baseline", "", "`path` of an earlier discoverer binary to measure too")
	flag.StringVar(&peers.llamaSwap, "llama-swap", "", "`path` of a llama-swap binary to measure too")
	flag.StringVar(&peers.olla, "olla", "", "`path` of an Olla binary to measure too")
	flag.StringVar(&peers.supergateway, "supergateway", "", "`path` of a supergateway program to measure too")
	flag.StringVar(&peers.mcpproxy, "mcpproxy", "", "`path` of an mcpproxy binary to measure too")
	only := flag.String("only", "", "run only the benchmarks that match `regexp`")
	flag.Parse()
	if os.Getenv("DISCOVERER_ISOLATED") == "" {
		log.Fatal("bench scans and probes: run it with `make bench`, which gives it private namespaces")
	}
	for _, b := range []struct {
		name string
		run  func(*harness)
	}{
		{"proxy", proxy},
		{"stream", stream},
		{"chats", chats},
		{"memory", memory},
		{"reaction", reaction},
		{"scale", scale},
		{"features", features},
		{"list", list},
		{"paired", paired},
		{"tools", tools},
		{"toolscale", toolScale},
		{"idle", idle},
	} {
		if regexp.MustCompile(*only).MatchString(b.name) {
			fmt.Printf("\n# %s\n", b.name)
			h := newHarness(peers)
			b.run(h)
			h.close()
		}
	}
}
