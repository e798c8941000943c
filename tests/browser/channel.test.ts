// The MessageChannel that a page gets to the extension's worker once it has moved megabytes.
import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import { Browser } from "./support/chromium.js";
import { agentWithTalker } from "./support/machine.js";
import { localSite, publicSite, serveSites, strictCsp } from "./support/site.js";

/** Echoes two large texts at once, in which no two parts are alike, and reports whether both came back the same. */
const echoesWhole = (page: Page) =>
  page.evaluate(async () => {
    const texts = ["é", "😀"].map((mark) => Array.from({ length: 400_000 }, (_, n) => n).join(mark));
    const echoes = await Promise.all(texts.map((text) => window.paperclip!.execute("echo", { text })));
    return echoes.every(({ text }, at) => text === texts[at]);
  });

/** Counts the channels that the page gets, and records what is added to its DOM and what its policy blocks. */
const observe = (page: Page) =>
  page.evaluateHandle(() => {
    const seen = { channels: 0, added: [] as string[], violations: 0, messages: 0 };
    addEventListener("paperclip:channel", () => seen.channels++);
    addEventListener("securitypolicyviolation", () => seen.violations++);
    addEventListener("message", () => seen.messages++);
    new MutationObserver((records) => {
      for (const { target, addedNodes } of records) for (const node of addedNodes) seen.added.push(`${target.nodeName} ${(node as Element).outerHTML} ${window.length}`);
    }).observe(document, { childList: true, subtree: true });
    return seen;
  });

test("bodies stay whole through the switch, on a site with a strict CSP, whose DOM ends as it began", async () => {
  const { agent, talker } = await agentWithTalker();
  await serveSites();
  const browser = await Browser.launch(await agent.extension());
  const page = await browser.open(`${publicSite}/kit?${strictCsp}`);
  await browser.allow(page);
  await expect.poll(() => page.evaluate(() => "paperclip" in window)).toBe(true);
  const [before, seen] = [await page.content(), await observe(page)];
  await page.evaluate(() => kit.startChat("hold"));
  await expect.poll(() => page.evaluate(() => kit.replies)).toEqual(["one"]);
  expect(await seen.jsonValue()).toMatchObject({ channels: 0, added: [] });

  // Calls run without a pause until one has been on the channel from start to end.
  for (let switched = false; !switched; ) {
    switched = (await seen.jsonValue()).channels > 0;
    expect(await echoesWhole(page)).toBe(true);
  }
  expect(await seen.jsonValue()).toEqual({ channels: 1, added: ["HEAD <div></div> 0"], violations: 0, messages: 0 });
  expect(await page.content()).toBe(before);
  expect(await page.evaluate(async () => JSON.stringify(await window.paperclip!.services()))).not.toContain("pid");

  const held = page.evaluate(() => window.paperclip!.execute("hold").catch(String));
  await expect.poll(() => talker.countLines("ran hold")).toBe(1);
  await (await browser.popup(page)).getByRole("button", { name: "Revoke" }).click();
  expect(await held).toContain("may have run");
  await expect.poll(() => page.evaluate(() => kit.replies)).toEqual(["one[FORBIDDEN]"]);
  await expect.poll(() => talker.countLines("left hold")).toBe(1);
  expect(await page.evaluate(() => window.paperclip!.execute("echo").catch(kit.codeOf))).toBe("FORBIDDEN");
});

test("a page that removes the frame, has no head for it or is cross-origin isolated stays on the runtime port", async () => {
  const { agent } = await agentWithTalker();
  await serveSites();
  const browser = await Browser.launch(await agent.extension());
  const [tidy, headless, isolated] = [await browser.open(`${localSite}/kit`), await browser.open(`${localSite}/kit`), await browser.open(`${localSite}/kit?isolated`)];
  await tidy.evaluate(() => new MutationObserver(() => document.head.replaceChildren()).observe(document.head, { childList: true }));
  await headless.evaluate(() => document.head.remove());
  for (const page of [tidy, headless, isolated]) {
    const seen = await observe(page);
    expect([await echoesWhole(page), await echoesWhole(page), (await seen.jsonValue()).channels]).toEqual([true, true, 0]);
    if (page === isolated) expect((await seen.jsonValue()).added).toEqual([]);
  }
});

test("the worker takes no channel without the page's ticket", async () => {
  const { agent } = await agentWithTalker();
  await serveSites();
  const browser = await Browser.launch(await agent.extension());
  const [offered, fresh] = [await browser.open(`${localSite}/kit`), await browser.open(`${localSite}/kit`)];
  await offered.evaluate(() => document.head.remove()); // its ticket stays unused
  expect(await echoesWhole(offered)).toBe(true);
  await fresh.evaluate(() => window.paperclip!.services());

  await (await browser.worker()).evaluate(() => {
    for (const data of [undefined, null, "", crypto.randomUUID()]) dispatchEvent(new MessageEvent("message", { data, ports: [new MessageChannel().port1] }));
  });
  // Had the worker switched to one of those channels, no reply would come.
  for (const page of [offered, fresh]) expect(await page.evaluate(() => window.paperclip!.execute("echo", { n: 1 }, { timeout: 20_000 }))).toEqual({ n: 1 });
});

test("a site that is revoked and allowed again runs each call once", async () => {
  const { agent, talker } = await agentWithTalker();
  await serveSites();
  const browser = await Browser.launch(await agent.extension());
  const page = await browser.open(`${publicSite}/kit`);
  const allow = async () => {
    const injected = await page.evaluateHandle(() => ({ done: new Promise((resolve) => addEventListener("paperclip:allowed", () => resolve(true))) }));
    const popup = await browser.allow(page);
    await injected.evaluate(({ done }) => done);
    return popup;
  };
  const popup = await allow();
  await popup.getByRole("button", { name: "Revoke" }).click();
  await popup.getByRole("button", { name: "Allow" }).waitFor();
  await allow();
  await page.evaluate(() => window.paperclip!.execute("echo"));
  await page.evaluate(() => window.paperclip!.execute("size", { text: "" }));
  await expect.poll(() => talker.countLines("ran size")).toBeGreaterThan(0);
  expect(talker.countLines("ran echo")).toBe(1);
});
