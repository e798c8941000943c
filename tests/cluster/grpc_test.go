//go:build linux

package cluster

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"paperclip-discoverer/internal/testbed"
)

var grpcProgram = builder("discoverer-grpc", func() []string {
	return []string{"go", "build", "-o", made("discoverer-grpc"), "./cmd/discoverer-grpc"}
})

func TestTemporalsMethodsAreActions(t *testing.T) {
	program := grpcProgram(t)
	testbed.Run(t, func(m *testbed.Machine) {
		const metrics = "http://127.0.0.1:7244/metrics"
		startTemporal := func() *testbed.Process {
			return m.Start(outsider(m, "temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--metrics-port", "7244"))
		}
		temporal := startTemporal()
		temporal.Await("Server:")
		m.Serve()
		m.CLI("start", "--mcp", "--name", "temporal", "--", program, "127.0.0.1:7233")
		m.Await("temporal", "healthy")
		command := func(method, payload string) []string {
			return []string{"discoverer", "call", "temporal.WorkflowService_" + method, payload}
		}
		call := func(method, payload string) gjson.Result {
			return gjson.Get(m.CLI(command(method, payload)[1:]...), "structuredContent")
		}
		failure := func(method, payload string) string {
			r := m.Exec(m.Command(command(method, payload)...))
			m.Equal("the exit status", r.Code, 1)
			return r.Stderr
		}

		const start = `{"namespace":"default","workflowId":"héllo","workflowType":{"name":"Greet"},"taskQueue":{"name":"q"},"workflowRunTimeout":"600s","requestId":"first"}`
		runID := call("StartWorkflowExecution", start).Get("runId").Str
		m.Equal("a run has begun", runID != "", true)
		m.Contains(run(m, "temporal", "workflow", "describe", "--address", "127.0.0.1:7233", "--workflow-id", "héllo"), runID, "Greet")
		m.Equal("its status", call("DescribeWorkflowExecution", `{"namespace":"default","execution":{"workflow_id":"héllo"}}`).
			Get("workflowExecutionInfo.status").Str, "WORKFLOW_EXECUTION_STATUS_RUNNING")

		m.Contains(failure("StartWorkflowExecution", strings.Replace(start, "first", "second", 1)), "ALREADY_EXISTS: Workflow execution is already running", runID)
		m.Contains(failure("DescribeNamespace", `{"namespace":"nowhere"}`), "NOT_FOUND: Namespace nowhere is not found.")
		m.Contains(failure("DescribeNamespace", `{"namspace":"default"}`), "INVALID_ARGUMENT", "not sent", `"namspace"`)
		m.Equal("the status for a program with no MCP token", m.Execute("temporal.WorkflowService_GetSystemInfo", "{}").Status, http.StatusForbidden)

		// Temporal holds this poll for a minute.
		counts := func(metric string) func() bool {
			pattern := regexp.MustCompile(`(?m)^` + metric + `namespace="default",operation="MatchingClientPollNexusTaskQueue"`)
			return func() bool { return pattern.MatchString(m.Get(metrics).Body) }
		}
		begun, cancelled := counts(`client_requests\{`), counts(`client_errors\{error_type="serviceerror_Canceled",`)
		poll := m.Start(m.Command(command("PollNexusTaskQueue", `{"namespace":"default","taskQueue":{"name":"idle"},"identity":"me"}`)...))
		m.Until("Temporal has the poll", begun)
		m.Equal("it is cancelled while its caller waits", cancelled(), false)
		poll.Stop()
		m.Until("Temporal counts the poll as cancelled", cancelled)

		temporal.Stop()
		m.CLI("rescan")
		m.Await("temporal", "unhealthy")
		waiting := m.Start(m.Command(command("GetSystemInfo", "{}")...))
		waiting.Await("Waiting for temporal")
		waiting.Await("127.0.0.1:7233 cannot be reached")
		startTemporal()
		m.Await("temporal", "healthy")
		waiting.Await("serverVersion")
	})
}
