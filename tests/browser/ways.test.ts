// What must hold by each of the three ways to the agent.
import { describe, expect, test } from "vitest";
import { Browser } from "./support/chromium.js";
import { Agent, agentWithTalker, startOllama, startService } from "./support/machine.js";
import { agentUrl } from "./support/paths.js";
import { localSite, publicSite, serveSites } from "./support/site.js";
import { startVite, viteSite } from "./support/vite.js";

describe.each(["extension", "same-origin", "direct"])("by the way: %s", (way) => {
  async function browse(agent: Agent) {
    await serveSites();
    if (way === "same-origin") await startVite(agent, "preview");
    const browser = await Browser.launch(way === "extension" ? await agent.extension() : undefined);
    return async () => {
      const page = await browser.open(way === "same-origin" ? `${viteSite}/assets/` : `${localSite}/kit`);
      if (way === "same-origin") await page.addScriptTag({ url: `${localSite}/kit.js` });
      await page.evaluate(() => kit.watch());
      return page;
    };
  }

  test("ten tabs watch while ten streams run, and nothing hangs", async () => {
    const { agent, talker } = await agentWithTalker();
    const open = await browse(agent);
    const pages = [];
    for (let n = 0; n < 10; n++) pages.push(await open());
    const first = pages[0]!;
    await first.evaluate(() => Array.from({ length: 10 }, () => kit.startChat("hold")));
    // The service holds each second token until the page has the first.
    await expect.poll(() => first.evaluate(() => kit.replies)).toEqual(Array(10).fill("one"));
    startService("talker", 3003, { NAME: "second" });
    for (const page of pages) {
      await expect.poll(() => page.evaluate(() => kit.healthyNames())).toEqual(["second", "talker"]);
      expect(await page.evaluate(() => kit.paperclip.execute("echo", { text: "世界" }, { service: "http://localhost:3002" }))).toEqual({ text: "世界" });
    }
    talker.writeLine("go");
    await expect.poll(() => first.evaluate(() => kit.replies)).toEqual(Array(10).fill("one two[stop]"));
    expect(await first.evaluate(() => kit.paperclip.snapshot().way)).toBe(way);
  });

  test("leaving cancels; a lost agent fails the call once, and the page recovers with it", async () => {
    const { agent, talker } = await agentWithTalker();
    const open = await browse(agent);
    const [page, leaver] = [await open(), await open()];
    await leaver.evaluate(() => kit.startChat("late"));
    await expect.poll(() => talker.countLines("asked late")).toBe(1);
    await leaver.close();
    await expect.poll(() => talker.countLines("left late")).toBe(1);
    await page.evaluate(async () => {
      for await (const chunk of kit.paperclip.chat({ query: "hold" })) if (chunk.delta) break;
    });
    await expect.poll(() => talker.countLines("left hold")).toBe(1);

    const held = page.evaluate(() => kit.paperclip.execute("hold").catch(kit.codeOf));
    await expect.poll(() => talker.countLines("ran hold")).toBe(1);
    await agent.kill();
    expect(await held).toBe("UPSTREAM_INTERRUPTED");
    await expect.poll(() => page.evaluate(() => kit.paperclip.snapshot().hint)).toContain("discoverer up");
    expect(await page.evaluate(() => kit.paperclip.execute("hold").catch(kit.codeOf))).toBe("AGENT_UNREACHABLE");

    await agent.start();
    await expect.poll(() => page.evaluate(() => kit.healthyNames())).toEqual(["talker"]);
    expect(talker.countLines("ran hold")).toBe(1);
  });

  test("30 MB go each way, and more than the limit is refused", async () => {
    const page = await (await browse((await agentWithTalker()).agent))();
    const outcome = await page.evaluate(async () => {
      const text = "0123456789".repeat(3_000_000);
      const echoed = await kit.paperclip.execute("echo", { text });
      return [echoed.text === text, await kit.paperclip.execute("size", { text: text + text }).catch(kit.codeOf)];
    });
    expect(outcome).toEqual([true, "TOO_LARGE"]);
  });
});

test("the OpenAI and Anthropic SDKs work on the client's fetch, with no URL", async () => {
  await startOllama({ hello: ["Hello", " there"] });
  const agent = await new Agent().start();
  await agent.waitForService("ollama", 1);
  await serveSites();
  const page = await (await Browser.launch(await agent.extension())).open(`${localSite}/kit`);
  const got = await page.evaluate(async () => {
    const options = { apiKey: "none", fetch: window.paperclip!.fetch, dangerouslyAllowBrowser: true };
    const request = { model: "hello", max_tokens: 20, messages: [{ role: "user" as const, content: "Hi" }] };
    const openai = new kit.OpenAI(options);
    return [
      (await openai.models.list()).data.map(({ id }) => id),
      await openai.chat.completions.stream(request).finalContent(),
      await new kit.Anthropic(options).messages.stream(request).finalText(),
      await openai.chat.completions.create({ ...request, model: "absent" }).catch((error: unknown) => error instanceof kit.OpenAI.BadRequestError),
    ];
  });
  expect(got).toEqual([["hello:latest"], "Hello there", "Hello there", true]);
});

test("a service's own CORS rules do not reach the page, and plain HTTP serves where WebSockets cannot", async () => {
  await agentWithTalker();
  await serveSites();
  const page = await (await Browser.launch()).open(`${localSite}/kit?csp=connect-src http://127.0.0.1:22547`);
  const [response, data] = await Promise.all([page.waitForResponse((seen) => seen.request().method() === "POST"), page.evaluate(() => kit.paperclip.execute("echo", { n: 1 }))]);
  expect(data).toEqual({ n: 1 });
  expect(await response.headerValues("access-control-allow-origin")).toEqual([localSite]);
});

test("a foreign page's text/plain post, tunnel and rebound name are refused, and no service hears of it", async () => {
  const { talker } = await agentWithTalker();
  await serveSites();
  const browser = await Browser.launch();
  // On a loopback address, so that Chromium's own protection does not stand in for the agent's.
  const page = await browser.open("http://foreign.example:5180/kit");
  const session = await browser.context.newCDPSession(page);
  const statuses: number[] = [];
  session.on("Network.responseReceivedExtraInfo", ({ statusCode }) => statuses.push(statusCode));
  await session.send("Network.enable");
  const body = '{"action":"echo"}';
  await page.evaluate(([url, body]) => fetch(`${url}/api/v1/execute`, { method: "POST", mode: "no-cors", body }).catch(String), [agentUrl, body]);
  await expect.poll(() => statuses).toEqual([403]);

  const socket = page.waitForEvent("websocket").then((opened) => opened.waitForEvent("socketerror"));
  await page.evaluate(() => void new WebSocket("ws://127.0.0.1:22547/_paperclip-tunnel"));
  expect(await socket).toContain("403");

  expect((await page.goto("http://rebound.example:22547/"))?.status()).toBe(403);
  expect(await page.evaluate(async (body) => (await fetch("/api/v1/execute", { method: "POST", body })).status, body)).toBe(403);
  expect(talker.countLines("ran echo")).toBe(0);
});

test("a site in the config goes directly only once the user has acted, and is cut off when taken out", async () => {
  const { agent } = await agentWithTalker(`origins: [${publicSite}]`);
  const { requests } = await serveSites();
  const browser = await Browser.launch();
  const page = await browser.context.newPage();
  const tries: string[] = [];
  page.on("request", (request) => request.url().startsWith(agentUrl) && tries.push(request.url()));
  await page.goto(publicSite);
  await page.getByText("This site cannot reach your AI services yet").waitFor();
  expect(tries).toEqual([]);
  await page.getByRole("button", { name: "Connect" }).click();
  await expect.poll(() => tries.length).toBe(1);

  // Chromium's prompt is now open, and headless it stays so. Granting the permission simulates the user's answer.
  await browser.context.grantPermissions(["local-network-access"], { origin: publicSite });
  await page.reload();
  await page.getByText("connected: direct").waitFor();
  agent.configure("");
  startService("summarizer", 3001);
  await page.getByRole("button", { name: "Connect" }).waitFor();
  expect(requests.filter((request) => request.includes("_paperclip"))).toEqual(Array(2).fill("GET /_paperclip-discovery"));
});
