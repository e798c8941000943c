import { expect, test } from "vitest";
import { interrupted } from "../src/errors.js";
import { type Bytes, decode, decodeCredit, encodeCredit, encodeJson, initialWindow, type Frame, maxWindow, Kind, maxPayload, FrameBatcher } from "../src/tunnel/frames.js";
import { Tunnel } from "../src/tunnel/tunnel.js";

const settle = () => new Promise(setImmediate);
const get = { method: "GET", path: "/", headers: [] };

function rig() {
  const messages: Frame[][] = [];
  const tunnel = new Tunnel((message) => messages.push(decode(message)));
  const agent = new FrameBatcher((message) => tunnel.receive(message));
  const sent = (kind: Kind) => messages.flat().filter((frame) => frame.kind === kind);
  return { tunnel, agent, messages, sent, head: (id: number) => agent.add(Kind.head, id, encodeJson({ status: 200, headers: [] })) };
}

test("a short call is one message, in the format that the agent reads", async () => {
  let message: Bytes | undefined;
  void new Tunnel((posted) => (message = posted)).send({ method: "POST", path: "/a", headers: [], body: new Uint8Array([7]) });
  await settle();
  const opening = '{"method":"POST","path":"/a","headers":[],"length":1}';
  expect(Buffer.from(message ?? []).toString("latin1")).toBe(`\x01\0\0\0\x01\0\0\0\x35${opening}\x03\0\0\0\x01\0\0\0\x01\x07\x04\0\0\0\x01\0\0\0\0`);
});

test("a body is sent only as far as there is credit", async () => {
  const { tunnel, agent, sent } = rig();
  const total = () => sent(Kind.data).reduce((sum, { payload }) => sum + payload.length, 0);
  void tunnel.send({ ...get, method: "POST", body: new Uint8Array(200_000) });
  await settle();
  expect([total(), sent(Kind.end).length]).toEqual([initialWindow, 0]);
  agent.add(Kind.credit, 1, encodeCredit(maxWindow));
  await settle();
  expect([total(), sent(Kind.end).length]).toEqual([200_000, 1]);
});

test("credit is given only when the page reads, and never past the window", async () => {
  const { tunnel, agent, sent, head } = rig();
  const reply = tunnel.send(get);
  head(1);
  agent.add(Kind.data, 1, new Uint8Array(maxPayload));
  const reader = (await reply).body?.getReader();
  await settle();
  expect(sent(Kind.credit)).toEqual([]);
  await reader?.read();
  await settle();
  expect(sent(Kind.credit).map(({ payload }) => decodeCredit(payload))).toEqual([maxWindow]);
  await reader?.cancel();
  await settle();
  expect(sent(Kind.cancel)).toHaveLength(1);
});

test("a break fails waiting calls, and open replies after the data that came first", async () => {
  const { tunnel, agent, head } = rig();
  const [open, waiting] = [tunnel.send(get), tunnel.send(get)];
  head(1);
  agent.add(Kind.data, 1, new Uint8Array([1]));
  const reader = (await open).body?.getReader();
  tunnel.fail(interrupted("Gone."));
  await expect(waiting).rejects.toMatchObject({ code: "UPSTREAM_INTERRUPTED" });
  expect(await reader?.read()).toMatchObject({ value: new Uint8Array([1]) });
  await expect(reader?.read()).rejects.toMatchObject({ code: "UPSTREAM_INTERRUPTED" });
});

test("a message that is cut anywhere inside a frame is refused", async () => {
  let whole: Bytes = new Uint8Array();
  new FrameBatcher((message) => (whole = message)).add(Kind.data, 1, new Uint8Array(5));
  await settle();
  for (let size = 1; size < whole.length; size++) expect(() => decode(whole.subarray(0, size))).toThrow(RangeError);
  expect(decode(whole)).toHaveLength(1);
});

test("a forwarded message gets the new id, and comes after the frames that were waiting", () => {
  const messages: Bytes[] = [];
  const batcher = new FrameBatcher((message) => messages.push(message));
  batcher.add(Kind.data, 1, new Uint8Array([7, 8]));
  batcher.add(Kind.end, 1);
  batcher.flush();
  batcher.add(Kind.head, 2);
  batcher.forward(messages.shift()!, 2);
  expect(messages.flatMap(decode).map(({ kind, id, payload }) => [kind, id, ...payload])).toEqual([[Kind.head, 2], [Kind.data, 2, 7, 8], [Kind.end, 2]]);
});
