package grpctools

import (
	"net"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
)

func TestHealthIsTheServers(t *testing.T) {
	expect := func(o Options, want string) {
		t.Helper()
		conn, err := o.connect()
		must(t, err)
		defer func() { _ = conn.Close() }()
		if got := whyDown(t.Context(), conn); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	_, withNoHealthService := serve(t, false)
	expect(withNoHealthService, "")

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	server, service, options := grpc.NewServer(), health.NewServer(), Options{Address: listener.Addr().String()}
	grpc_health_v1.RegisterHealthServer(server, service)
	go func() { _ = server.Serve(listener) }()
	expect(options, "")
	service.Shutdown()
	expect(options, "says that it is not serving")
	server.Stop()
	expect(options, "cannot be reached")
}
