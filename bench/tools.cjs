// An MCP server on stdio with as many tools as its argument says. Each returns its arguments: `text` as text, and any others as structured content.
const { createInterface } = require("node:readline");
const properties = Object.fromEntries(["path", "query", "limit", "cursor"].map((name) => [name, { type: "string", description: `The ${name} to use.` }]));
const tools = Array.from({ length: Number(process.argv[2]) }, (_, i) => ({
  name: `tool${i}`,
  description: "Does one thing, which this describes. ".repeat(5),
  inputSchema: { type: "object", properties },
}));
const results = {
  initialize: () => ({ protocolVersion: "2025-11-25", capabilities: { tools: { listChanged: true } }, serverInfo: { name: "bench", version: "1" } }),
  ping: () => ({}),
  "tools/list": () => ({ tools }),
  "tools/call": ({ arguments: given }) => (given.text ? { content: [{ type: "text", text: given.text }] } : { content: [], structuredContent: given }),
};

createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const outcome = results[method] ? { result: results[method](params) } : { error: { code: -32601, message: "no such method" } };
  if (id !== undefined) process.stdout.write(JSON.stringify({ jsonrpc: "2.0", id, ...outcome }) + "\n");
});
