package mcpclient

import (
	"encoding/json"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// progressBacklog is how many notifications wait for a slow caller. Past it the oldest are dropped, so that it holds up no other.
const progressBacklog = 256

// takeProgress passes a message on to its call if it is a progress notification, and reports whether it was one.
// The transports call it as they read. The SDK would queue the notification, and let the result behind it overtake it.
func (s *Session) takeProgress(message jsonrpc.Message) bool {
	notification, ok := message.(*jsonrpc.Request)
	if !ok || notification.IsCall() || notification.Method != "notifications/progress" {
		return false
	}
	var params mcp.ProgressNotificationParams
	if json.Unmarshal(notification.Params, &params) == nil {
		s.progress(&params)
	}
	return true
}

// progress queues a notification for the call that it names. It never blocks.
func (s *Session) progress(params *mcp.ProgressNotificationParams) {
	token, _ := params.ProgressToken.(string)
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.calls[token]
	if c == nil || c.progress == nil {
		return
	}
	if len(c.progress) == cap(c.progress) {
		select {
		case <-c.progress:
		default:
		}
	}
	c.progress <- params
}
