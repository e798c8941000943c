// Times the SDK by each way, beside a plain fetch from the same page. Run it with `npm run bench`.
import { setTimeout } from "node:timers/promises";
import { test } from "vitest";
import { launchBare, Session } from "../support/devtools.js";
import { agentWithTalker } from "../support/machine.js";
import { localSite, serveSites } from "../support/site.js";

/** Runs in the page. The ways take turns, so that the machine's load falls on all alike. */
async function measure() {
  const post = (path: string, body: object) => fetch(`http://127.0.0.1:22547${path}`, { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) });
  const viaClient = ({ execute, chat }: typeof kit.paperclip) => ({
    execute,
    async chat(query: string) {
      let text = "";
      for await (const { delta } of chat({ query })) text += delta;
      return text;
    },
  });
  const ways = {
    "plain fetch": {
      execute: async (action: string, payload: object) => ((await (await post("/api/v1/execute", { action, payload })).json()) as { data: object }).data,
      chat: async (query: string) => (await (await post("/v1/chat", { query })).text()).trim().split("\n").map((line) => (JSON.parse(line) as { delta: string }).delta).join(""),
    },
    "SDK, extension": viaClient(kit.paperclip),
    "SDK, direct": viaClient(kit.createClient({ url: "http://127.0.0.1:22547" })),
  };
  type Way = (typeof ways)["plain fetch"];
  const text = (length: number) => "0123456789".repeat(length / 10);
  const [small, medium, large] = [text(300), text(3_000_000), text(30_000_000)];
  const works: [string, number, (way: Way) => Promise<unknown>][] = [
    ["a call of 300 bytes", 500, (way) => way.execute("echo", { text: small })],
    ["200 such calls at once", 9, (way) => Promise.all(Array.from({ length: 200 }, () => way.execute("echo", { text: small })))],
    ["a 3 MB payload", 9, (way) => way.execute("size", { text: medium })],
    ["a 30 MB payload", 5, (way) => way.execute("size", { text: large })],
    ["a 3 MB result", 9, (way) => way.execute("big", { length: medium.length })],
    ["a 30 MB result", 5, (way) => way.execute("big", { length: large.length })],
    ["a chat of 10,000 tokens", 5, (way) => way.chat("burst 10000")],
    ["a chat of 100,000 tokens", 5, (way) => way.chat("burst 100000")],
  ];

  const medians: Record<string, Record<string, number>> = {};
  for (const [name, rounds, work] of works) {
    const runs = Object.entries(ways).map(([label, way]) => ({ label, way, times: [] as number[] }));
    // The first round only warms up.
    for (let round = 0; round <= rounds; round++) {
      for (const { way, times } of runs) {
        const start = performance.now();
        await work(way);
        if (round > 0) times.push(performance.now() - start);
      }
    }
    medians[name] = Object.fromEntries(runs.map(({ label, times }) => [label, Number(times.sort((a, b) => a - b)[rounds >> 1]?.toFixed(1))]));
  }
  return JSON.stringify(medians);
}

/** Runs in a new page, which has no channel to the worker yet, and times its first large call. */
async function measureFirst(way: string, length: number) {
  const viaFetch = async (action: string, payload: object) => (await fetch("http://127.0.0.1:22547/api/v1/execute", { method: "POST", body: JSON.stringify({ action, payload }) })).json() as unknown;
  const execute = way === "plain fetch" ? viaFetch : kit.paperclip.execute;
  const text = "0123456789".repeat(length / 10);
  await execute("echo", {});
  const start = performance.now();
  await execute("size", { text });
  return performance.now() - start;
}

test("calls", async () => {
  const { agent } = await agentWithTalker();
  await serveSites();
  // Playwright records every request, which would slow the plain fetch most.
  await launchBare([await agent.extension()]);
  const medians = JSON.parse(await (await Session.open(`${localSite}/kit`)).evaluate(measure)) as Record<string, Record<string, number>>;
  for (const row of Object.values(medians)) row["extension / fetch"] = Number((row["SDK, extension"]! / row["plain fetch"]!).toFixed(2));
  console.log("Median milliseconds, from a page through the agent to an Express service:");
  console.table(medians);
});

test("a page's first large call", async () => {
  const { agent } = await agentWithTalker();
  await serveSites();
  await launchBare([await agent.extension()]);
  const medians: Record<string, object> = {};
  for (const length of [3_000_000, 30_000_000]) {
    const runs = ["plain fetch", "SDK, extension"].map((way) => ({ way, times: [] as number[] }));
    for (let round = 0; round < 5; round++) {
      for (const { way, times } of runs) {
        const page = await Session.open(`${localSite}/kit`);
        await setTimeout(500); // the browser is still busy with the new tab
        times.push(await page.evaluate(measureFirst, way, length));
        await page.send("Page.close");
      }
    }
    medians[`a first payload of ${length / 1e6} MB`] = Object.fromEntries(runs.map(({ way, times }) => [way, Math.round(times.sort((a, b) => a - b)[2]!)]));
  }
  console.table(medians);
});
