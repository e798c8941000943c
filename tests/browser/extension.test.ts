import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { WebSocketServer } from "ws";
import { Browser } from "./support/chromium.js";
import { findTarget, Session } from "./support/devtools.js";
import { Agent, agentWithTalker, startService } from "./support/machine.js";
import { localSite, serveSites } from "./support/site.js";

test("the reserved paths are answered on the page's own origin, and the badge follows the services", async () => {
  const { agent, talker } = await agentWithTalker();
  const { requests } = await serveSites();
  const browser = await Browser.launch(await agent.extension());
  const [page, unrelated] = [await browser.open(`${localSite}/kit`), await browser.open("http://app.localhost:5180/kit")];
  const got = await page.evaluate(async () => [
    kit.hadExtensionAtFirst,
    await (await fetch("/_paperclip-discovery")).json(),
    await (await fetch(new Request("/_paperclip/s/talker/api/v1/execute", { method: "POST", body: '{"action":"echo","payload":{"n":1}}' }))).json(),
  ] as unknown[]);
  expect(got).toMatchObject([true, { protocol: "paperclip-discovery", services: [{ name: "talker", port: 3002 }] }, { data: { n: 1 } }]);
  expect(requests.filter((request) => request.includes("_paperclip"))).toEqual([]);

  await expect.poll(() => browser.badge(page)).toBe("1");
  await page.evaluate(() => kit.watch());
  await talker.kill();
  await expect.poll(() => browser.badge(page)).toBe("0");
  await agent.kill();
  await expect.poll(() => browser.badge(page)).toBe("!");
  expect([await unrelated.evaluate(() => kit.hadExtensionAtFirst), await browser.badge(unrelated)]).toEqual([true, ""]);
});

test("an unrelated local app's requests are unchanged", async () => {
  const extension = await new Agent().extension();
  await serveSites();
  const observed = [];
  for (const loaded of [undefined, extension]) {
    const browser = await Browser.launch(loaded);
    const page = await browser.open(`${localSite}/kit`);
    observed.push(
      await page.evaluate(async () => {
        document.cookie = "session=1";
        const outcome = (reply: Promise<Response>) => reply.then((response) => response.text(), String);
        return Promise.all([
          outcome(fetch("/echo?next=/_paperclip/v1/chat", { method: "PUT", headers: { "x-mine": "1" }, body: "body" })),
          outcome(fetch(new Request("/echo", { method: "POST", body: new Blob(["blob"]) }))),
          ...["/v1/chat", "/api/v1/execute", "/_paperclips", "/a/_paperclip/b", "http://127.0.0.1:5180/_paperclip-discovery", "http://["].map((url) => outcome(fetch(url))),
          outcome(fetch("/echo", { signal: AbortSignal.abort() })),
          Promise.resolve([fetch.name, fetch.length, Object.keys(window).length]),
        ]);
      }),
    );
    await browser.context.close();
  }
  expect(observed[0]?.[0]).toContain("session=1");
  expect(observed[1]).toEqual(observed[0]);
});

test("a page that reads a 10 MB result slowly holds up the agent, and fills neither the worker nor other calls", async () => {
  const { agent } = await agentWithTalker();
  await serveSites();
  const page = await (await Browser.launch(await agent.extension())).open(`${localSite}/kit`);
  const worker = await Session.attach((await findTarget("/worker.js"))!);
  const reading = await page.evaluateHandle(async () => {
    const state = { arrived: 0, read: 0 };
    (await kit.switchToChannel()).addEventListener("message", ({ data }: MessageEvent<Uint8Array>) => (state.arrived += data.length));
    const response = await fetch("/_paperclip/api/v1/execute", { method: "POST", body: '{"action":"big","payload":{"length":10000000}}' });
    return { state, reader: response.body!.getReader() };
  });
  for (const until of [1, 3_000_000, 6_000_000, 10_000_000]) {
    const ahead = await reading.evaluate(async ({ state, reader }, until) => {
      while (state.read < until) state.read += (await reader.read()).value!.length;
      // These round trips give the agent time to send as much of the result as flow control allows.
      for (let n = 0; n < 20; n++) await window.paperclip!.execute("echo");
      return state.arrived - state.read;
    }, until);
    await worker.send("HeapProfiler.collectGarbage");
    const { usedSize, backingStorageSize } = await worker.send<{ usedSize: number; backingStorageSize: number }>("Runtime.getHeapUsage");
    expect(ahead).toBeGreaterThan(0);
    expect(ahead).toBeLessThan(2.2 * 2 ** 20);
    expect(usedSize + backingStorageSize).toBeLessThan(4 * 2 ** 20);
  }
});

test("the popup says when the agent is not running and when a reinstall is needed, and mends itself", async () => {
  const [former, agent] = [new Agent(), new Agent()];
  const extension = await former.extension();
  await serveSites();
  const browser = await Browser.launch(extension);
  const popup = await browser.popup(await browser.open(`${localSite}/kit`));
  await popup.getByText("The agent is not running").waitFor();
  await agent.start();
  await popup.getByText("Reinstall needed").waitFor();
  await agent.extension(extension);
  await popup.getByText("No services yet").waitFor();
  startService("talker", 3002);
  await popup.getByRole("heading", { name: "talker" }).waitFor();
});

test("the popup asks for a reinstall when the agent is another version", async () => {
  const agent = await new Agent().start();
  const manifest = join(await agent.extension(), "manifest.json");
  writeFileSync(manifest, JSON.stringify({ ...(JSON.parse(readFileSync(manifest, "utf8")) as object), version: "0.0.1" }));
  const browser = await Browser.launch(join(manifest, ".."));
  await (await browser.popup(await browser.open(`${agent.url}/health`))).getByText("and this extension 0.0.1").waitFor();
});

test("a program on the agent's port that lacks the secret gets no proof and no call", async () => {
  const extension = await new Agent().extension();
  const heard: string[] = [];
  const server = createServer((_, response) => response.end());
  new WebSocketServer({ server }).on("connection", (socket) =>
    socket.on("message", (message: Buffer) => {
      heard.push(message.toString());
      socket.send(JSON.stringify({ nonce: "n", proof: "guess", paired: true }));
    }),
  );
  await once(server.listen(22_547, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  await serveSites();
  const page = await (await Browser.launch(extension)).open(`${localSite}/kit`);
  expect(await page.evaluate(() => window.paperclip!.execute("echo", { text: "private" }).catch(kit.codeOf))).toBe("FORBIDDEN");
  expect(heard.slice(0, 2)).toEqual([expect.stringMatching(/^{"version":"[\d.]+","nonce":"[\w-]+"}$/), '{"proof":""}']);
  expect(heard.join()).not.toContain("private");
});

test.each(["runtime port", "channel"])("a page that outlives the extension is told to reload, and the SDK finds another way: on the %s", async (link) => {
  const { agent } = await agentWithTalker();
  await serveSites();
  const browser = await Browser.launch(await agent.extension());
  const page = await browser.open(`${localSite}/kit`);
  await page.evaluate(() => kit.watch());
  await expect.poll(() => page.evaluate(() => kit.paperclip.snapshot().way)).toBe("extension");
  if (link === "channel") await page.evaluate(async () => void (await kit.switchToChannel()));
  await (await browser.worker()).evaluate(() => void setTimeout(() => chrome.runtime.reload()));
  await expect.poll(() => page.evaluate(() => kit.paperclip.snapshot().way)).toBe("direct");
  expect(await page.evaluate(() => window.paperclip!.execute("echo").catch(String))).toContain("Reload this page");
});
