package mcpclient

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"paperclip-discoverer/internal/memory"
)

// decodeResult returns a tool's result as a client gets it after the agent has encoded it again, or nil if the SDK refuses it.
func decodeResult(decode func([]byte) (jsonrpc.Message, error), text []byte) *mcp.CallToolResult {
	message, _ := decode(text)
	response, ok := message.(*jsonrpc.Response)
	var ours, theirs mcp.CallToolResult
	if !ok || json.Unmarshal(response.Result, &ours) != nil {
		return nil
	}
	large, _ := response.Extra.(*largeResult)
	large.restore(&ours)
	for range 2 { // the first round drops the fields that the SDK does not know
		encoded, err := json.Marshal(&ours)
		if err != nil || json.Unmarshal(encoded, &theirs) != nil {
			return &mcp.CallToolResult{RequestState: "it does not decode again"}
		}
		ours = theirs
	}
	return &theirs
}

func FuzzALargeResultIsWhatTheSDKWouldDecode(f *testing.F) {
	for _, result := range []string{
		`{"content":[{"type":"text","text":"a\n\"b\"","_meta":{"text":"c"}}],"structuredContent":{"n":12345678901234567890}}`,
		`{"content":[{"type":"image","data":"QUJD","mimeType":"a/b"},{"type":"audio","data":"QU\/D"}],"structuredContent":null}`,
		`{"content":[{"type":"resource","resource":{"uri":"a","text":"b"}}, {"type":"resource","resource":{"blob":"QQ=="}}]}`,
		`{"content":[{"type":"image","data":"%"}]}`, `{"content":[null]}`, `{"content":[{}]}`, `{"content":[{"type":"text","text":1}]}`,
		`{"content":[],"content":[{"type":"text","text":"a"}]}`, `{"content":[{"type":"text","text":"a"}],"isError":true}`,
		"{\"content\":[{\"type\":\"text\",\"text\":\"\xff\"}]}", `{"\u0063ontent":[{"type":"text","\u0074ext":"a"}]}`,
	} {
		f.Add(result)
	}
	f.Fuzz(func(t *testing.T, result string) {
		message := []byte(`{"jsonrpc":"2.0","id":1,"result":` + result + strings.Repeat(" ", memory.SmallBody) + "}")
		if got, want := decodeResult(decode, message), decodeResult(jsonrpc.DecodeMessage, message); !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}
