package loopback

import "testing"

func TestIsHost(t *testing.T) {
	for host, want := range map[string]bool{
		"localhost": true, "LocalHost.": true, "app.localhost": true, "127.0.0.7": true, "::1": true, "::ffff:127.0.0.1": true,
		"localhost.example.com": false, "notlocalhost": false, "0.0.0.0": false, "192.0.2.1": false, "": false,
	} {
		if IsHost(host) != want {
			t.Errorf("%q: want %v", host, want)
		}
	}
}
