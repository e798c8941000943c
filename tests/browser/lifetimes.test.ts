import { setTimeout } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { WebSocketServer } from "ws";
import { findTarget, launchBare, Session } from "./support/devtools.js";
import { agentWithTalker, startService } from "./support/machine.js";
import { fixture } from "./support/paths.js";
import { localSite, serveSites } from "./support/site.js";

const running = async (script: string) => (await findTarget(script)) !== undefined;
const switchToChannel = (page: Session) => page.evaluate(async () => void (await kit.switchToChannel()));

test("a first token after 45 s reaches a hidden tab, and then the idle worker stops", { timeout: 240_000 }, async () => {
  const { agent, talker } = await agentWithTalker();
  await serveSites();
  const silent = new WebSocketServer({ host: "127.0.0.1", port: 5190 });
  onTestFinished(() => silent.close());
  await launchBare([await agent.extension(), fixture("control")]);
  const page = await Session.open(`${localSite}/kit`);
  await Session.open(`${localSite}/in-front`);
  await expect.poll(() => page.evaluate(() => document.hidden)).toBe(true);

  await switchToChannel(page);
  await page.evaluate(() => kit.startChat("late"));
  await expect.poll(() => [talker.countLines("asked late"), silent.clients.size]).toEqual([1, 1]);
  await setTimeout(45_000); // the model's delay, which is what is tested
  await expect.poll(() => running("/control.js"), { timeout: 60_000 }).toBe(false);
  talker.writeLine("go");
  await expect.poll(() => page.evaluate(() => kit.replies)).toEqual(["one two[stop]"]);

  // The page is still open and has its badge, and neither keeps the worker.
  await expect.poll(() => running("/worker.js"), { timeout: 90_000, interval: 500 }).toBe(false);
  expect(await page.evaluate(() => kit.paperclip.execute("echo", { n: 1 }))).toEqual({ n: 1 });
});

test.each(["runtime port", "channel"])("when the worker is stopped in mid-call, the call fails clearly and watches resume: on the %s", async (link) => {
  const { agent, talker } = await agentWithTalker();
  await serveSites();
  await launchBare([await agent.extension()]);
  const page = await Session.open(`${localSite}/kit`);
  await page.evaluate(() => [kit.watch(), kit.startChat("hold")]);
  if (link === "channel") await switchToChannel(page);
  const held = page.evaluate(() => kit.paperclip.execute("hold").catch(String));
  await expect.poll(async () => [await page.evaluate(() => kit.replies), talker.countLines("ran hold")]).toEqual([["one"], 1]);

  await page.send("ServiceWorker.enable");
  await page.send("ServiceWorker.stopAllWorkers");
  expect(await held).toBe("PaperclipError: The browser stopped the extension's worker. The call may have run, so it was not sent again.");
  await expect.poll(() => page.evaluate(() => kit.replies)).toEqual(["one[UPSTREAM_INTERRUPTED]"]);
  startService("talker", 3003, { NAME: "second" });
  await expect.poll(() => page.evaluate(() => kit.healthyNames())).toEqual(["second", "talker"]);
  expect([talker.countLines("ran hold"), talker.countLines("asked hold")]).toEqual([1, 1]);
  await switchToChannel(page);
});

test.each([
  ["extension", "runtime port"],
  ["extension", "channel"],
  ["direct", "socket"],
])("back and forward: the restored page's call has ended, and it works again by the way: %s, on the %s", async (way, link) => {
  const { agent, talker } = await agentWithTalker();
  await serveSites();
  await launchBare(way === "extension" ? [await agent.extension()] : []);
  const page = await Session.open(`${localSite}/kit`);
  await page.evaluate(() => [kit.watch(), kit.startChat("hold")]);
  await expect.poll(() => page.evaluate(() => kit.replies)).toEqual(["one"]);
  if (link === "channel") await switchToChannel(page);

  await page.send("Page.navigate", { url: `${localSite}/next` });
  await expect.poll(() => talker.countLines("left hold")).toBe(1);
  startService("talker", 3003, { NAME: "second" });
  await expect.poll(() => page.evaluate(() => [location.pathname, document.readyState])).toEqual(["/next", "complete"]);
  await page.evaluate(() => history.back());
  // Only a page that came out of the cache still has what it heard.
  await expect.poll(() => page.evaluate(() => [kit.replies, kit.healthyNames()])).toEqual([["one[UPSTREAM_INTERRUPTED]"], ["second", "talker"]]);
  expect(await page.evaluate(() => kit.paperclip.snapshot().way)).toBe(way);

  await page.evaluate(() => history.forward());
  await expect.poll(() => page.evaluate(() => location.pathname)).toBe("/next");
  expect(await page.evaluate(() => kit.paperclip.execute("echo", { n: 1 }, { service: "talker" }))).toEqual({ n: 1 });
});
