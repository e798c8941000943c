import { request } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import paperclip from "paperclip-discoverer/vite";
import { preview } from "vite";
import { expect, inject, onTestFinished, test } from "vitest";
import { Browser } from "./support/chromium.js";
import { Agent, agentWithTalker, need, run, skip, startService } from "./support/machine.js";
import { startVite, viteSite } from "./support/vite.js";

const execute = "/_paperclip/api/v1/execute";
const call = '{"action":"echo"}';

/** The statuses of a call and of an attempt to open the tunnel. `fetch` would not send these headers. */
function statuses(site: string, headers: Record<string, string>, localAddress?: string): Promise<(number | undefined)[]> {
  const upgrade = { connection: "Upgrade", upgrade: "websocket", "sec-websocket-version": "13", "sec-websocket-key": "AAAAAAAAAAAAAAAAAAAAAA==" };
  const attempt = (path: string, more: object, body?: string) =>
    new Promise<number | undefined>((resolve, reject) => {
      request(site + path, { method: body ? "POST" : "GET", headers: { ...headers, ...more }, localAddress, agent: false })
        .on("response", (response) => resolve(text(response).then(() => response.statusCode)))
        .on("upgrade", (response, socket) => resolve(socket.destroy() && response.statusCode))
        .on("error", reject)
        .end(body);
    });
  return Promise.all([attempt(execute, {}, call), attempt("/_paperclip-tunnel", upgrade)]);
}

test.each(["dev", "preview"] as const)("%s: streams are not buffered, and an agent that starts later on another port is found", async (mode) => {
  const agent = new Agent("listen: 127.0.0.1:22999", "http://127.0.0.1:22999");
  await startVite(agent, mode);
  const absent = await fetch(`${viteSite}/_paperclip-discovery`);
  expect([absent.status, await absent.text()]).toEqual([503, expect.stringContaining("discoverer up")]);

  const talker = startService("talker", 3002);
  await (await agent.start()).waitForService("talker", 1);
  const reply = (await fetch(`${viteSite}/_paperclip/v1/chat`, { method: "POST", body: '{"query":"hold"}' })).body!.pipeThrough(new TextDecoderStream()).getReader();
  expect((await reply.read()).value).toBe('{"delta":"one","finish_reason":null}\n');
  await reply.cancel();
  await expect.poll(() => talker.countLines("left hold")).toBe(1);

  const large = await fetch(viteSite + execute, { method: "POST", body: "x".repeat(40 << 20) });
  expect([large.status, large.headers.get("x-paperclip-error")]).toEqual([413, "TOO_LARGE"]);
  expect(await (await fetch(`${viteSite}/v1/models`)).text()).toContain("<!doctype html>");
});

test("the plugin is no way round the gate, with --host too", async () => {
  const { agent, talker } = await agentWithTalker();
  // An address that is not loopback, inside this test run's own network namespace.
  const address = (verb: string) => run(need("ip"), ["address", verb, "192.0.2.1/32", "dev", "lo"]);
  await address("add");
  onTestFinished(async () => void (await address("del")));
  await startVite(agent, "dev", "--host");
  const site = "http://127.0.0.1:5173";

  const refused: Record<string, string>[] = [
    { origin: "https://foreign.example" },
    { origin: "null" },
    { "sec-fetch-site": "cross-site" },
    { host: "rebound.example:5173" },
    { host: "192.0.2.1:5173" },
    { "x-forwarded-for": "192.0.2.7" },
    { forwarded: "for=192.0.2.7" },
  ];
  for (const headers of refused) expect([headers, await statuses(site, headers)]).toEqual([headers, [403, 403]]);
  expect(await statuses("http://192.0.2.1:5173", { host: "localhost:5173" }, "192.0.2.1")).toEqual([403, 403]);
  expect((await fetch(`${site}/_paperclip/_paperclip-calls`, { headers: { "sec-fetch-site": "same-origin" } })).status).toBe(403);
  expect(talker.countLines("ran echo")).toBe(0);
  for (const own of [site, "http://[::1]:5173"]) expect(await statuses(own, { origin: own })).toEqual([200, 101]);
});

test("another account on this machine gets nothing through the plugin", async () => {
  const asNobody = (...command: string[]) => run(need("setpriv"), ["--reuid=65534", "--regid=65534", "--clear-groups", ...command]);
  await asNobody("true").catch(() => skip("acting as another account needs root"));
  const { agent, talker } = await agentWithTalker();
  await startVite(agent, "preview", "--host");
  for (const host of ["127.0.0.1", "[::1]"]) expect(await asNobody(need("curl"), "-sd", call, `http://${host}:5173${execute}`)).toContain("belongs to another account");
  expect(talker.countLines("ran echo")).toBe(0);
});

test("an https dev server, which speaks HTTP/2, serves the agent and the tunnel too", async () => {
  const { agent } = await agentWithTalker();
  const built = inject("built");
  const server = await preview({
    configFile: false,
    plugins: [paperclip({ url: agent.url })],
    build: { outDir: join(built, "app") },
    preview: { port: 5173, https: { key: join(built, "key.pem"), cert: join(built, "cert.pem") } },
  });
  onTestFinished(() => server.close());
  const page = await (await Browser.launch()).open("about:blank");
  const socket = page.waitForEvent("websocket").then((opened) => opened.waitForEvent("framereceived"));
  await page.goto("https://localhost:5173");
  await socket;
  await page.getByText("connected: same-origin").waitFor();
  const posted = await page.evaluate(async ([path, body]) => (await fetch(path, { method: "POST", body })).json() as unknown, [execute, call] as const);
  expect(posted).toMatchObject({ status: "success" });
});
