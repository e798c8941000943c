package grpctools

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// healthTimeout is within the time that the agent gives a health check.
const healthTimeout = 2 * time.Second

// failChecksWhileDown has the requests with which MCP clients check health fail while the gRPC server is down.
// The first server/discover is the handshake, and always succeeds.
func failChecksWhileDown(address string, conn *grpc.ClientConn, headers metadata.MD) mcp.Middleware {
	var greeted atomic.Bool
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, r mcp.Request) (mcp.Result, error) {
			if method == "ping" || method == "server/discover" && greeted.Swap(true) {
				if why := whyDown(metadata.NewOutgoingContext(ctx, headers), conn); why != "" {
					return nil, fmt.Errorf("the gRPC server at %s %s", address, why)
				}
			}
			return next(ctx, method, r)
		}
	}
}

// whyDown asks gRPC's health service, and returns "" if the server is up. One that lacks that service, or is busy, is up.
func whyDown(ctx context.Context, conn *grpc.ClientConn) string {
	ctx, cancel := context.WithTimeout(ctx, healthTimeout)
	defer cancel()
	reply, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, new(grpc_health_v1.HealthCheckRequest))
	switch code := status.Code(err); {
	case code == codes.Unavailable, code == codes.DeadlineExceeded && conn.GetState() != connectivity.Ready:
		return "cannot be reached"
	case reply.GetStatus() == grpc_health_v1.HealthCheckResponse_NOT_SERVING:
		return "says that it is not serving"
	}
	return ""
}
