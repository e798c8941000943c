// What a user set up with version 0.1.0, through an upgrade as the manual describes it.
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { expect, inject, test } from "vitest";
import { Browser } from "./support/chromium.js";
import { Agent, isUp, Process, run, skip, startService, tempDir } from "./support/machine.js";
import { cache, root } from "./support/paths.js";
import { localSite, publicSite, serveSites } from "./support/site.js";

const released = join(cache, "released");
const releasedBinary = join(released, "bin/discoverer");

/** Builds the release's example app with the release's npm package, and returns its path on the test sites. */
async function buildReleasedApp(): Promise<string> {
  const outdir = join(inject("built"), "app/released");
  await build({
    entryPoints: [join(released, "examples/react-app/src/main.tsx")],
    alias: { "paperclip-discoverer": join(released, "sdk/dist") },
    nodePaths: [join(root, "node_modules")],
    bundle: true,
    jsx: "automatic",
    outdir,
    logLevel: "error",
  });
  writeFileSync(join(outdir, "index.html"), '<!doctype html><meta charset="utf-8"><div id="root"></div><script src="main.js"></script>');
  return "/released/";
}

test("the release's extension, grants and app outlast an upgrade", async () => {
  if (!existsSync(releasedBinary)) skip("version 0.1.0 is not built: run `make released`");
  const app = await buildReleasedApp();
  await serveSites();
  startService("talker", 3002);
  startService("talker", 28_124, { NAME: "paid" });
  const agent = new Agent("services: {paid: {url: 'http://127.0.0.1:28124', kind: paperclip, api_key_env: TEST_KEY}}");
  const [extension, profile] = [join(agent.home, "unpacked"), tempDir()];

  const expectAllToWork = async (browser: Browser) => {
    await agent.waitForService("paid");
    await agent.waitForService("talker", 1);
    const page = await browser.open(`${publicSite}/kit`);
    await expect.poll(() => page.evaluate(() => window.paperclip?.execute("echo", { n: 1 }, { service: "paid" }).catch(kit.codeOf))).toEqual({ n: 1 });
    for (const site of [publicSite, localSite]) {
      const chat = (await browser.open(site + app)).getByRole("region", { name: "Chat" });
      await chat.getByRole("textbox").fill("hello");
      await chat.getByRole("textbox").press("Enter");
      await expect.poll(() => chat.locator("li, [role=alert]").allInnerTexts()).toEqual(["hello", "one two"]);
    }
  };

  const oldAgent = new Process(releasedBinary, ["serve"], agent.env);
  await expect.poll(() => isUp(`${agent.url}/health`)).toBe(true);
  await run(releasedBinary, ["extension", "install", "--dir", extension], agent.env);
  const oldBrowser = await Browser.launch(extension, profile);
  const popup = await oldBrowser.allow(await oldBrowser.open(`${publicSite}/kit`));
  await popup.getByRole("checkbox", { name: "use paid with your key" }).click();
  await expectAllToWork(oldBrowser);

  await oldAgent.kill("SIGTERM");
  await agent.start();
  await expectAllToWork(oldBrowser);

  await agent.extension(extension);
  await oldBrowser.context.close();
  const browser = await Browser.launch(extension, profile);
  const worker = await browser.worker();
  await expect.poll(() => worker.evaluate(async () => (await chrome.scripting.getRegisteredContentScripts()).length)).toBe(2);
  await expectAllToWork(browser);
});
