// An MCP server on stdio that misbehaves as its argument says. It uses no SDK, since an SDK would not let it.
const { createInterface } = require("node:readline");
const mode = process.argv[2];
const tool = (name) => ({ name, inputSchema: { type: "object" } });
let tools = ["echo", "big", "change", "wait", "broken", "complain"].map(tool);
if (mode === "many") tools = Array.from({ length: 2000 }, (_, i) => tool(`tool_${i}`));
let initialized = false;
let ill = false;
let pingsToLose = 0;

const send = (message) => process.stdout.write(JSON.stringify({ ...message, jsonrpc: "2.0" }) + "\n");
const text = (words) => ({ content: [{ type: "text", text: words }] });

function call(id, { name, arguments: args, _meta: meta }) {
  console.error(`ran ${name}`);
  ill ||= args.ill;
  pingsToLose = args.losePings ?? 0;
  for (let progress = 1; progress <= args.steps; progress++) send({ method: "notifications/progress", params: { progressToken: meta.progressToken, progress } });
  if (args.error) return send({ id, error: args.error });
  if (args.block) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, args.block);
  switch (name) {
    case "big":
      if (meta?.progressToken) {
        send({ method: "notifications/progress", params: { progressToken: meta.progressToken, progress: 1 } });
        return setTimeout(() => call(id, { name, arguments: args }), 500);
      }
      return send({ result: text("x".repeat(args.bytes)), id });
    case "change":
      tools = [tool("change"), tool(args.add)];
      send({ method: "notifications/tools/list_changed" });
      return send({ id, result: text("changed") });
    case "wait":
      return;
    case "broken":
      if (args.content) return send({ id, result: args });
      return process.stdout.write(`{"jsonrpc":"2.0","id":${id},"result":{"content":NaN}}\n`);
    case "complain":
      console.log(`my key is ${process.env.API_KEY}`);
      console.error(`my key is ${process.env.API_KEY}`);
      return send({ id, error: { code: -32000, message: `the key ${process.env.API_KEY} was refused` } });
    default:
      if (mode === "noisy") process.stdout.write('{"level":"info","msg":"a log in JSON"}\n[1, 2]\n\nworking... ');
      return send({ id, result: text(`${name} ${JSON.stringify(args)}`) });
  }
}

if (mode === "noisy") console.log("Server started!");
createInterface({ input: process.stdin }).on("line", (line) => {
  if (mode === "noisy") console.log(`Received: ${line}`);
  const { id, method, params } = JSON.parse(line);
  if (mode === "hang") return;
  if (method === "ping") console.error("got ping");
  if (method === "ping" && pingsToLose-- > 0) return;
  if (mode === "brittle" && (method === "ping" || method === "server/discover")) process.exit(1);
  if (mode === "strict" && !initialized && method !== "initialize") process.exit(1);
  if (method === "initialize") {
    initialized = true;
    send({ id, result: { protocolVersion: "2025-03-26", capabilities: { tools: { listChanged: true } }, serverInfo: { name: "odd", version: "1" } } });
  } else if (method === "tools/list") {
    const from = Number(params?.cursor ?? 0);
    send({ id, result: { tools: tools.slice(from, from + 50), nextCursor: mode === "endless" || from + 50 < tools.length ? String(from + 50) : undefined } });
  } else if (method === "tools/call") {
    call(id, params);
  } else if (method === "notifications/cancelled") {
    console.error("was cancelled");
  } else if (method === "ping" && mode === "ailing") {
    send(ill ? { id, error: { code: -32603, message: "my database is down" } } : { id, result: {} });
  } else if (id !== undefined && mode !== "mute") {
    send({ id, error: { code: mode === "rude" ? -32603 : -32601, message: "no such method" } });
  }
});
