// Times the hooks and the status page at a usual size and at ten times that.
// Playwright is not used: it records every WebSocket message, at a cost that grows with the conversation.
import { expect, test } from "vitest";
import { bundleComponent } from "../support/component.js";
import { launchBare, Session } from "../support/devtools.js";
import { Agent, agentWithTalker, startService } from "../support/machine.js";
import { localSite, serveSites } from "../support/site.js";

/** What the functions that run in a page can use. */
declare const until: (condition: () => unknown) => Promise<void>;
declare const typeInto: (input: HTMLElement, text: string) => void;
declare const drawn: () => Promise<void>;

function addHelpers(): void {
  Object.assign(globalThis, {
    until: (condition: () => unknown) =>
      new Promise<void>((done) => {
        const check = () => condition() && done(observer.disconnect());
        const observer = new MutationObserver(check);
        observer.observe(document, { childList: true, attributes: true, characterData: true, subtree: true });
        check();
      }),
    typeInto(input: HTMLElement, text: string) {
      input.focus();
      document.execCommand("insertText", false, text);
    },
    drawn: () => new Promise((done) => requestAnimationFrame(() => setTimeout(done))),
  });
}

/** Opens a page, and waits until it has drawn an element that matches `ready`. */
async function open(url: string, ready: string): Promise<Session> {
  const page = await Session.open(url);
  await page.evaluate(addHelpers);
  await page.evaluate((ready) => until(() => document.querySelector(ready)).then(drawn), ready);
  return page;
}

/** Runs `work`, closes the page, and returns the milliseconds that passed, and those that the page's main thread ran. */
async function time(page: Session, work: () => Promise<unknown>) {
  await page.send("Performance.enable", { timeDomain: "threadTicks" });
  const start = performance.now();
  await work();
  const ms = Math.round(performance.now() - start);
  const { metrics } = await page.send<{ metrics: { name: string; value: number }[] }>("Performance.getMetrics");
  const spent = (name: string) => Math.round(1000 * (metrics.find((metric) => metric.name === name)?.value ?? 0));
  await page.send("Page.close");
  return { ms, "page CPU": spent("TaskDuration"), "of it layout": spent("LayoutDuration") + spent("RecalcStyleDuration") };
}
type Rows = Record<string, Awaited<ReturnType<typeof time>>>;

/** Runs in the example app or the status page, and chats until the last token of the last turn is on the page. */
async function converse(turns: number, tokens: number) {
  const input = document.querySelector<HTMLInputElement>('[aria-label="Message"]')!;
  const [form, chat] = [input.form!, input.closest("section")!];
  const canStop = () => [...form.elements].some((button) => button.tagName === "BUTTON" && button.textContent === "Stop" && button.ariaDisabled !== "true");
  const countMessages = () => [...(chat.querySelector("ol")?.parentElement?.children ?? [])].reduce((sum, group) => sum + group.childElementCount, 0);
  for (let turn = 1; turn <= turns; turn++) {
    typeInto(input, `burst ${tokens}`);
    await Promise.resolve(); // the status page renders in a microtask
    form.requestSubmit();
    await until(() => !canStop() && countMessages() === 2 * turn);
  }
}

test("chats", async () => {
  const { agent } = await agentWithTalker();
  await serveSites();
  await launchBare([await agent.extension()]);
  const rows: Rows = {};
  for (const [name, url, ready] of [["example app", localSite, ".service.healthy"], ["status page", agent.url, ".chip"]] as const) {
    for (const [turns, tokens] of [[1, 10_000], [1, 100_000], [30, 100], [300, 100]] as const) {
      const page = await open(url, ready);
      rows[`${name}, turns x tokens: ${turns} x ${tokens}`] = await time(page, () => page.evaluate(converse, turns, tokens));
    }
  }
  console.log("A conversation in useChat:");
  console.table(rows);
});

/** The bodies of components that start by themselves, and set the title when they are done. */
const components = {
  "useAgent, tool calls": (size: number) => `
    const { run, steps } = useAgent({ services: ["service-1"], maxSteps: 1000 });
    useEffect(() => void run("${5 * size}").then((answer) => answer && (document.title = "done")), []);
    return <ol>{steps.map((step, at) => <li key={at}>{step.type}</li>)}</ol>;`,
  "useAction, payloads in turn": (size: number) => `
    const [n, setN] = useState(1);
    const { data } = useAction("action-1-1", { n });
    useEffect(() => void (data && (n < ${50 * size} ? setN(n + 1) : (document.title = "done"))), [data]);
    return n;`,
  "useAction, hooks at once": (size: number) => `
    useEffect(() => void until(() => document.body.textContent.length === ${20 * size}).then(() => (document.title = "done")), []);
    return Array.from({ length: ${20 * size} }, (_, n) => <Action key={n} action="action-1-1" payload={{ n, mark: "x" }} field="mark" />);`,
};

/** Times a component from its first render, on a page that already has the registry. */
async function timeComponent(body: string) {
  const source = `import { Action, useAction, useAgent, useServices } from "paperclip-discoverer/react";
    import { useEffect, useState } from "react";
    function Work() { ${body} }
    export default function Start() {
      const [started, start] = useState(false);
      const { status } = useServices();
      return started ? <Work /> : status === "ready" && <button onClick={() => start(true)}>Start</button>;
    }`;
  const page = await open(`${localSite}/kit`, "body");
  await page.send("Runtime.evaluate", { expression: await bundleComponent(source, "production") });
  await page.evaluate(() => until(() => document.querySelector("button")));
  return time(page, () =>
    page.evaluate(() => {
      document.querySelector("button")!.click();
      return until(() => document.title === "done");
    }),
  );
}

async function typeKeys(label: string, keys: string) {
  for (const key of keys) {
    typeInto(document.querySelector(`[aria-label="${label}"]`)!, key);
    await drawn();
  }
}

test("hooks and the status page", async () => {
  await serveSites();
  await launchBare([]);
  const rows: Rows = {};
  for (const size of [1, 10]) {
    const [port, services, models] = [29_000, 20 * size, 200 * size];
    const crowd = startService("crowd", port, { SERVICES: String(services), MODELS: String(models) });
    const entries = Array.from({ length: services + 1 }, (_, n) => `  service-${n}: {url: "http://127.0.0.1:${port + n}", kind: ${n ? "paperclip" : "openai"}}\n`);
    const agent = await new Agent(`services:\n${entries.join("")}`).start();
    const described = async () => (await agent.registry()).services.filter(({ actions, models }) => actions.length + models.length > 0);
    await expect.poll(described, { interval: 500 }).toHaveLength(services + 1);

    for (const [name, body] of Object.entries(components)) rows[`${name}: x${size}`] = await timeComponent(body(size));
    for (const [label, keys] of [["Filter", "action-1-1"], ["Message", "Say hello."]] as const) {
      const page = await open(agent.url, ".chip");
      rows[`status page, 10 keys in ${label}: x${size}`] = await time(page, () => page.evaluate(typeKeys, label, keys));
    }
    const page = await open(agent.url, ".chip");
    rows[`status page, picking 10 models: x${size}`] = await time(page, () =>
      page.evaluate(async () => {
        for (let n = 0; n < 10; n++) {
          document.querySelectorAll<HTMLElement>("button.chip")[n % 8]!.click();
          await drawn();
        }
      }),
    );
    await agent.kill();
    await crowd.kill();
  }
  console.log("x1 is 20 services, 200 actions and 200 models; and 5 tool calls, 50 payloads or 20 hooks. x10 is ten times each:");
  console.table(Object.fromEntries(Object.entries(rows).sort(([a], [b]) => a.localeCompare(b))));
});
