import { expect, test } from "vitest";
import { Browser } from "./support/chromium.js";
import { exampleApp } from "./support/example-app.js";
import { Agent, run, startService } from "./support/machine.js";
import { localSite, serveSites } from "./support/site.js";

test("by keyboard alone: try an action, see the call without its content, and run the snippet", async () => {
  const agent = await new Agent().start("--example");
  await agent.waitForService("text-stats");
  const page = await (await Browser.launch()).open(agent.url);
  const complaints: string[] = [];
  page.on("console", (message) => complaints.push(message.text()));
  await page.reload();
  await page.getByRole("heading", { name: "text-stats" }).waitFor();

  const tabTo = (role: "textbox" | "radio", name: string) =>
    expect.poll(() => page.keyboard.press("Tab").then(() => page.getByRole(role, { name, exact: true }).evaluate((element) => element.matches(":focus")))).toBe(true);
  await tabTo("textbox", "text");
  await page.keyboard.press("Control+A");
  await page.keyboard.type("three private words");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  expect(JSON.parse(await page.locator(".result").innerText())).toMatchObject({ words: 3 });
  const calls = page.getByRole("region", { name: "Recent calls" });
  await expect.poll(() => calls.innerText()).toMatch(/this page\s+text\.stats\s+text-stats\s+[\d.]+ m?s\s+ok/);
  expect(await calls.innerText()).not.toContain("private");

  await tabTo("radio", "React");
  await page.keyboard.press("ArrowRight");
  await expect.poll(() => page.locator(".snippet").innerText()).toMatch(/^curl/);
  expect(JSON.parse(await run("sh", ["-c", await page.locator(".snippet").innerText()]))).toMatchObject({ status: "success" });
  expect(complaints).toEqual([]);

  await agent.kill();
  await page.getByText("The agent is not running").waitFor();
  await agent.start();
  await page.getByText("No services yet").waitFor();
});

test("markup in a model's name, a description and a reply stays text on every page", async () => {
  const markup = `<img src=x onerror="document.title='$(echo broken)'">`;
  startService("talker", 3002, { MARKUP: markup });
  const agent = await new Agent().start();
  await agent.waitForService("talker", 1);
  await serveSites();
  const browser = await Browser.launch(await agent.extension());

  const status = await browser.open(agent.url);
  await status.getByRole("listitem").getByText(`talker-1${markup}`).waitFor();
  await status.getByRole("combobox", { name: "Model", exact: true }).selectOption({ index: 1 });
  await status.getByRole("textbox", { name: "Message" }).fill("Hi");
  await status.getByRole("button", { name: "Send" }).click();
  await status.getByRole("log").getByText(`one${markup} two`).waitFor();
  await status.getByRole("cell", { name: `talker-1${markup}` }).waitFor();
  await status.getByRole("radio", { name: "curl" }).check();
  expect(await run("sh", ["-c", await status.locator(".snippet").innerText()])).toContain('"finish_reason":"stop"');
  await status.getByRole("radio", { name: "Action" }).check();
  await status.getByText(markup, { exact: true }).waitFor();

  const page = await browser.open(localSite);
  await exampleApp(page).say("Hi");
  await expect.poll(exampleApp(page).transcript).toEqual(["Hi", `one${markup} two`]);
  const popup = await browser.popup(page);
  await popup.getByRole("heading", { name: "talker" }).waitFor();
  for (const shown of [status, page, popup]) expect(await shown.locator("img").count()).toBe(0);
});

test("the status page cannot be framed, and runs no inline script", async () => {
  const agent = await new Agent().start();
  await serveSites();
  const browser = await Browser.launch();
  const page = await browser.open("http://127.0.0.1:5180/kit");
  await page.setContent(`<iframe src="${agent.url}"></iframe>`);
  expect(page.frames()[1]?.url()).toBe("chrome-error://chromewebdata/");

  // A link from another page must still lead there.
  await page.evaluate((url) => (location.href = url), agent.url);
  await page.getByText("No services yet").waitFor();
  await expect(page.addScriptTag({ content: "document.title = 'ran'" })).rejects.toThrow();
  expect(await page.title()).toBe("Discoverer");
});
