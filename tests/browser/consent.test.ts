import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import { Browser } from "./support/chromium.js";
import { agentWithTalker, startService, tempDir } from "./support/machine.js";
import { localSite, otherPublicSite, publicSite, serveSites, strictCsp } from "./support/site.js";

const echo = (page: Page, service?: string) => page.evaluate((service) => window.paperclip!.execute("echo", { n: 1 }, { service }).catch(kit.codeOf), service);

/** Every way in which a page could notice the extension. */
const traces = (page: Page, id: string) =>
  page.evaluate(async (id) => {
    const readable = (file: string) => fetch(`chrome-extension://${id}/${file}`).then(() => true, () => false);
    return {
      global: "paperclip" in window,
      patched: !String(fetch).includes("fetch"),
      answered: (await (await fetch("/_paperclip-discovery")).text()).includes("paperclip-discovery"),
      files: (await Promise.all(["manifest.json", "pairing.json", "frame.html"].map(readable))).includes(true),
    };
  }, id);
const none = { global: false, patched: false, answered: false, files: false };

test("an https site under a strict CSP sees nothing before consent, works after, and is cut off on revoke", async () => {
  const { agent, talker } = await agentWithTalker();
  await serveSites();
  const browser = await Browser.launch(await agent.extension());
  const id = await browser.extensionId();
  const page = await browser.open(`${publicSite}/kit?${strictCsp}`);
  expect(await traces(await browser.open(`${publicSite}/kit`), id)).toEqual(none);
  await page.evaluate(() => kit.watch());
  await expect.poll(() => page.evaluate(() => kit.healthyNames())).toBe("unreachable");

  await browser.allow(page);
  await expect.poll(() => page.evaluate(() => kit.healthyNames())).toEqual(["talker"]);
  expect(await echo(page)).toEqual({ n: 1 });
  expect(await page.evaluate(async () => JSON.stringify(await window.paperclip!.services()))).not.toMatch(/pid|127\.0\.0\.1|3002/);
  expect(await traces(await browser.open(`${otherPublicSite}/kit`), id)).toEqual(none);
  const later = await browser.open(`${publicSite}/later?${strictCsp}`);
  expect(await later.evaluate(() => kit.hadExtensionAtFirst)).toBe(true);

  await page.evaluate(() => kit.startChat("hold"));
  await expect.poll(() => page.evaluate(() => kit.replies)).toEqual(["one"]);
  const popup = await browser.popup(page);
  await popup.getByRole("button", { name: "Revoke" }).click();
  await expect.poll(() => page.evaluate(() => [kit.replies, kit.healthyNames()])).toEqual([["one[FORBIDDEN]"], "unreachable"]);
  await expect.poll(() => talker.countLines("left hold")).toBe(1);
  await popup.getByRole("button", { name: "Allow" }).waitFor();
  expect([await echo(page), await echo(later), talker.countLines("ran echo")]).toEqual(["FORBIDDEN", "FORBIDDEN", 1]);
  expect(await traces(await browser.open(`${publicSite}/again`), id)).toEqual(none);
});

test("consent outlasts the browser, and ends with Chrome's own permission", async () => {
  const { agent } = await agentWithTalker();
  await serveSites();
  const [extension, profile] = [await agent.extension(), tempDir()];
  const earlier = await Browser.launch(extension, profile);
  await earlier.allow(await earlier.open(`${publicSite}/kit`));
  await earlier.context.close();

  const browser = await Browser.launch(extension, profile);
  const worker = await browser.worker();
  await expect.poll(() => worker.evaluate(async () => (await chrome.scripting.getRegisteredContentScripts()).length)).toBe(2);
  const page = await browser.open(`${publicSite}/kit`);
  expect(await echo(page)).toEqual({ n: 1 });
  await worker.evaluate(async () => chrome.permissions.remove({ origins: (await chrome.permissions.getAll()).origins?.filter((origin) => origin.includes("example")) }));
  await expect.poll(() => echo(page)).toBe("FORBIDDEN");
});

test("a service with a stored key needs a grant of its own, even on loopback", async () => {
  const { agent } = await agentWithTalker("services: {paid: {url: 'http://127.0.0.1:28124', kind: paperclip, api_key_env: TEST_KEY}}");
  const paid = startService("talker", 28_124, { NAME: "paid" });
  await agent.waitForService("paid");
  await serveSites();
  const browser = await Browser.launch(await agent.extension());
  const [page, other] = [await browser.open(`${localSite}/kit`), await browser.open("http://127.0.0.1:5180/kit")];
  expect(await echo(page, "paid")).toBe("FORBIDDEN");

  const grant = (await browser.popup(page)).getByRole("checkbox", { name: "use paid with your key" });
  await grant.click();
  await expect.poll(() => echo(page, "paid")).toEqual({ n: 1 });
  expect(await echo(other, "paid")).toBe("FORBIDDEN");
  const withKey = (key: string) =>
    other.evaluate(async (key) => (await kit.paperclip.fetch("/s/paid/api/v1/execute", { method: "POST", headers: { "x-api-key": key }, body: '{"action":"echo"}' })).status, key);
  expect([await withKey("none"), await withKey(readFileSync(join(agent.home, "token"), "utf8").trim())]).toEqual([403, 200]);

  await page.evaluate(() => kit.startChat("hold", { service: "paid" }));
  await expect.poll(() => page.evaluate(() => kit.replies)).toEqual(["one"]);
  await grant.click();
  await expect.poll(() => paid.countLines("left hold")).toBe(1);
  expect([await echo(page, "paid"), await echo(page, "talker")]).toEqual(["FORBIDDEN", { n: 1 }]);
});

test("page code cannot claim another origin or a grant", async () => {
  const { agent } = await agentWithTalker("services: {paid: {url: 'http://127.0.0.1:28124', kind: paperclip, api_key_env: TEST_KEY}}");
  await serveSites();
  const browser = await Browser.launch(await agent.extension());
  const page = await browser.open(`${publicSite}/kit`);
  await browser.allow(page);
  await page.waitForFunction(() => window.paperclip);
  const claims = { origin: localSite, Origin: localSite, keyed: ["paid"], headers: [["origin", localSite]], length: 0 };
  const ask = (opening: object) =>
    page.evaluate((opening) => {
      const json = new TextEncoder().encode(JSON.stringify(opening));
      dispatchEvent(new CustomEvent("paperclip:to-extension", { detail: new Uint8Array([1, 0, 0, 1, 0, 0, 0, json.length >> 8, json.length & 255, ...json]) }));
      return new Promise((resolve) => addEventListener("paperclip:to-page", (event) => resolve(new TextDecoder().decode((event as CustomEvent<Uint8Array>).detail))));
    }, opening);
  const registry = await ask({ ...claims, method: "GET", path: "/_paperclip-discovery" });
  expect(registry).toContain('"talker"');
  expect(registry).not.toContain('"pid"');
  expect(await echo(page, "paid")).toBe("FORBIDDEN");
  expect(await ask({ ...claims, method: "GET", path: "/_paperclip-calls" })).toContain("FORBIDDEN");
});

test("frames and sandboxed pages are refused", async () => {
  const { agent, talker } = await agentWithTalker();
  await serveSites();
  const browser = await Browser.launch(await agent.extension());
  const page = await browser.open(`${localSite}/kit`);
  await page.setContent('<iframe name="box" sandbox="allow-scripts" src="/framed"></iframe>');
  const framed = await page.frame("box")!.evaluate(async () => ["paperclip" in window, await kit.paperclip.execute("echo").catch(kit.codeOf)]);
  expect(framed).toEqual([false, "AGENT_UNREACHABLE"]);

  const sandboxed = await browser.open(`${localSite}/kit?csp=sandbox allow-scripts`);
  expect(await sandboxed.evaluate(() => kit.paperclip.execute("echo").catch(kit.codeOf))).toBe("FORBIDDEN");
  expect(talker.countLines("ran echo")).toBe(0);
});
