import { join } from "node:path";
import { expect, test } from "vitest";
import { Browser } from "../support/chromium.js";
import { mountComponent } from "../support/component.js";
import { Agent, agentWithTalker, isUp, Process, run, startOllama } from "../support/machine.js";
import { root } from "../support/paths.js";
import { localSite, serveSites } from "../support/site.js";

const site = "http://localhost:5190";

test("in the built Next.js app, <Action> summarises with the real Ollama, and the server calls nothing", { timeout: 300_000 }, async () => {
  await startOllama({ hello: ["Hello", ",", " ", "<0xE4>", "<0xB8>", "<0x96>", "界"] });
  const agent = await new Agent().start();
  await agent.waitForService("ollama", 1);
  const calls = async () => ((await (await fetch(`${agent.url}/_paperclip-calls`)).json()) as { calls: object[] }).calls;

  // The agent is there during the build, which renders the page, so a call from the server would be recorded.
  const [next, dir] = [join(root, "node_modules/next/dist/bin/next"), join(root, "examples/next-app")];
  const env = { NODE_ENV: "production", NEXT_TELEMETRY_DISABLED: "1" };
  await run(process.execPath, [next, "build", dir], env);
  new Process(process.execPath, [next, "start", "--hostname", "localhost", "--port", new URL(site).port], env, dir);
  await expect.poll(() => isUp(site)).toBe(true);
  expect(await (await fetch(site)).text()).toContain("<p>Summarising…</p>");
  expect(await calls()).toEqual([]);

  const page = await (await Browser.launch()).open("about:blank");
  const complaints: string[] = [];
  page.on("pageerror", ({ message }) => complaints.push(message));
  // The client asks the page's own origin for the agent first, and Chromium logs the 404.
  page.on("console", (message) => message.location().url.endsWith("/_paperclip-discovery") || complaints.push(message.text()));
  await page.goto(site);
  const summary = () => page.getByRole("complementary", { name: "Summary" }).locator("p").innerText();
  await expect.poll(summary).toBe("Hello, 世界");
  await expect.poll(calls).toMatchObject([{ origin: site, action: "summarize", service: "ollama" }]);
  expect(complaints).toEqual([]);

  await agent.kill();
  await page.reload();
  await expect.poll(summary).toContain("discoverer up");
});

test("under StrictMode useAction calls once, and a slow old reply never replaces a newer one", async () => {
  const { talker } = await agentWithTalker();
  await serveSites();
  const page = await (await Browser.launch()).open(`${localSite}/kit`);
  await mountComponent(
    page,
    `import { useAction } from "paperclip-discoverer/react";
    import { useState } from "react";
    export default function Page() {
      const [n, setN] = useState(1);
      const { data } = useAction("echo", { n, slow: n === 1 });
      return <><button onClick={() => setN(3 - n)}>Switch</button><output>{n}:{JSON.stringify(data?.n)}</output></>;
    }`,
  );
  const shown = () => page.locator("output").innerText();
  await expect.poll(() => talker.countLines("ran echo")).toBe(1);
  await page.getByRole("button").click();
  await expect.poll(shown).toBe("2:2");

  talker.writeLine("go");
  await expect.poll(() => page.evaluate(async () => (await kit.paperclip.execute("size", { text: "" })).length)).toBe(0);
  expect(await shown()).toBe("2:2");
  // The old reply has arrived, and was kept for its own payload.
  await page.getByRole("button").click();
  await expect.poll(shown).toBe("1:1");
  expect(talker.countLines("ran echo")).toBe(2);
});
