import { expect, test } from "vitest";
import { Firefox } from "../support/firefox.js";
import { agentWithTalker, startService } from "../support/machine.js";
import { localSite, serveSites } from "../support/site.js";
import { startVite, viteSite } from "../support/vite.js";

test.each(["direct", "same-origin"])("in Firefox, the example app and the client work by the way: %s", async (way) => {
  startService("summarizer", 3001);
  const { agent, talker } = await agentWithTalker();
  await expect.poll(async () => (await agent.registry()).services).toHaveLength(2);
  await serveSites();
  if (way === "same-origin") await startVite(agent, "dev");
  const firefox = await Firefox.launch();
  await firefox.goto(way === "direct" ? localSite : viteSite);
  await expect.poll(() => firefox.text(".services")).toContain(`connected: ${way}`);
  await firefox.evaluate(() => document.querySelector<HTMLElement>('[aria-label="Summariser"] .primary')!.click());
  await expect.poll(() => firefox.text('[aria-label="Summariser"] output')).toContain("from 3001");

  await firefox.evaluate((src) => new Promise((onload) => document.head.append(Object.assign(document.createElement("script"), { src, onload }))).then(() => kit.watch()), `${localSite}/kit.js`);
  // More streams than the browser has connections for one host.
  await firefox.evaluate(() => Array.from({ length: 10 }, () => kit.startChat("hold")));
  await expect.poll(() => firefox.evaluate(() => kit.replies)).toEqual(Array(10).fill("one"));
  const echoed = await firefox.evaluate(async () => {
    const text = "世界🙂".repeat(300_000);
    return [(await kit.paperclip.execute("echo", { text })).text === text, await kit.paperclip.execute("hold", {}, { timeout: 200 }).catch(kit.codeOf), kit.paperclip.snapshot().way];
  });
  expect(echoed).toEqual([true, "TIMEOUT", way]);
  talker.writeLine("go");
  await expect.poll(() => firefox.evaluate(() => kit.replies)).toEqual(Array(10).fill("one two[stop]"));

  await agent.kill();
  await expect.poll(() => firefox.text(".services")).toContain("discoverer up");
  await agent.start();
  await expect.poll(() => firefox.text(".services")).toContain(`connected: ${way}`);
});

test("in Firefox, the status page runs an action", async () => {
  const { agent } = await agentWithTalker();
  const firefox = await Firefox.launch();
  await firefox.goto(agent.url);
  await expect.poll(() => firefox.text(".chips")).toContain("echo");
  await firefox.evaluate(() => [...document.querySelectorAll<HTMLElement>(".chip")].find((chip) => chip.innerText.startsWith("echo"))!.click());
  await expect.poll(() => firefox.text("form .primary")).toBe("Run");
  await firefox.evaluate(() => {
    const payload = document.querySelector<HTMLTextAreaElement>("form textarea")!;
    payload.value = '{"n": 1234567890123456789, "text": "世界"}';
    payload.dispatchEvent(new Event("input", { bubbles: true }));
  });
  await expect.poll(() => firefox.text(".snippet")).toContain("1234567890123456789");
  await firefox.evaluate(() => document.querySelector<HTMLElement>("form .primary")!.click());
  await expect.poll(() => firefox.text(".result")).toContain("世界");
});
