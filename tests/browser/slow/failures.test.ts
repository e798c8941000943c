// What the example app, the popup and the status page say when something goes wrong, and how they recover.
import { expect, test } from "vitest";
import { Browser } from "../support/chromium.js";
import { mountComponent } from "../support/component.js";
import { exampleApp } from "../support/example-app.js";
import { Agent, agentWithTalker, startOllama, startService } from "../support/machine.js";
import { agentUrl } from "../support/paths.js";
import { localSite, publicSite, serveSites } from "../support/site.js";
import { statusPage } from "../support/status-page.js";

test("after a message that the real Ollama refuses as too long, the next one works", async () => {
  await startOllama({ hello: ["Hello", " there"] });
  const agent = await new Agent().start();
  await agent.waitForService("ollama", 1);
  await serveSites();
  const app = exampleApp(await (await Browser.launch()).open(localSite));
  await app.say("long ".repeat(20_000));
  await expect.poll(app.notes).toEqual(["Failed, and left out of the chat."]);
  await app.say("Hi");
  await expect.poll(async () => (await app.transcript()).slice(1)).toEqual(["Hi", "Hello there"]);
  expect(await app.notes()).toEqual(["Failed, and left out of the chat.", "hello:latest"]);
});

test("a reply or a run that is cut, stopped or out of tokens is marked, and stays marked", async () => {
  const { agent } = await agentWithTalker();
  await serveSites();
  const browser = await Browser.launch();
  const app = exampleApp(await browser.open(localSite));
  const marks = async () => (await app.notes()).filter((note) => note !== "talker-1");
  await app.say("cut");
  await expect.poll(marks).toEqual(["Broke off."]);
  await app.say("limit");
  await expect.poll(marks).toHaveLength(2);
  await app.say("hold");
  await expect.poll(async () => (await app.transcript()).at(5)).toBe("one");
  await app.part("Chat").getByRole("button", { name: "Stop" }).click();
  await app.say("Hi");
  await expect.poll(async () => (await app.transcript()).at(7)).toBe("one two");
  expect(await marks()).toEqual(["Broke off.", "Cut off at the token limit.", "Stopped."]);

  const status = statusPage(await browser.open(agent.url));
  await status.say("limit");
  await expect.poll(status.notes).toEqual([expect.stringMatching(/^talker\/talker-1 .*cut off at the token limit$/)]);
  await status.say("hold");
  await expect.poll(status.notes).toHaveLength(2);
  await status.press("Stop");
  await expect.poll(async () => (await status.notes())[1]).toBe("talker/talker-1 · stopped by you");
  await status.press("Retry");
  await expect.poll(async () => (await status.notes())[1]).toBe("talker/talker-1");
  await status.press("New chat");
  await expect.poll(status.notes).toEqual([]);
});

test("useAgent tells a whole answer from one that the real Ollama cut at the token limit", async () => {
  await startOllama({ hello: ["Hello", " there", " you"] });
  await (await new Agent().start()).waitForService("ollama", 1);
  await serveSites();
  const page = await (await Browser.launch()).open(`${localSite}/kit`);
  await mountComponent(
    page,
    `import { useAgent } from "paperclip-discoverer/react";
    import { useEffect } from "react";
    function Run({ max_tokens }) {
      const { run, steps, ending } = useAgent({ max_tokens, tools: { none: { run() {} } } });
      useEffect(() => void run("Hi"), [run]);
      return <p>{steps.at(-1)?.content}: {ending}</p>;
    }
    export default () => <><Run max_tokens={2} /><Run max_tokens={20} /></>;`,
  );
  await expect.poll(() => page.locator("p").allInnerTexts()).toEqual(["Hello there: length", "Hello there you: stop"]);
});

test("when a model's server is killed, the pages say so, and each reply names its model", async () => {
  const ollama = await startOllama({ hello: ["Hello"] });
  const agent = await new Agent().start();
  await agent.waitForService("ollama", 1);
  await serveSites();
  const browser = await Browser.launch();
  const status = statusPage(await browser.open(agent.url));
  const app = exampleApp(await browser.open(localSite));
  await app.say("Hi");
  await expect.poll(app.notes).toEqual(["hello:latest"]);
  await expect.poll(() => status.part("Services").innerText()).toContain("loaded");
  startService("talker", 3002);
  await agent.waitForService("talker", 1);

  await ollama.kill();
  await expect.poll(() => status.part("Services").innerText()).toContain("stopped");
  expect(await status.part("Services").getByRole("listitem").filter({ hasText: "ollama" }).innerText()).not.toContain("loaded");
  await app.say("Still there?");
  // At once, while the call waits for a restart; and again when the wait has run out.
  await app.part("Chat").getByText("ollama has stopped").waitFor();
  const alert = await app.part("Chat").getByRole("alert").innerText({ timeout: 60_000 });
  expect([alert.includes("stopped"), alert.includes("pull")], alert).toEqual([true, false]);
  await app.part("Chat").getByRole("button", { name: "Retry" }).click();
  await expect.poll(app.notes).toEqual(["hello:latest", "talker-1"]);
});

test("with an Ollama that has no model, every page says to pull one", async () => {
  await startOllama({});
  const agent = await new Agent().start();
  await agent.waitForService("ollama");
  await serveSites();
  const browser = await Browser.launch();
  const app = exampleApp(await browser.open(localSite));
  await expect.poll(app.status).toContain("Pull a model");
  await app.summarise();
  await expect.poll(app.summary).toEqual([expect.stringContaining("pull a model")]);
  await app.say("Hi");
  expect(await app.part("Chat").getByRole("alert").innerText()).toMatch(/^(?!.*start a).*pull/i);
  await statusPage(await browser.open(agent.url)).part("Try it").getByText("Pull a model").waitFor();
});

test("when the agent moves to another port, the extension follows, and other pages name the cure", async () => {
  const { agent } = await agentWithTalker();
  await serveSites();
  const browser = await Browser.launch(await agent.extension());
  const page = await browser.open(localSite);
  const status = statusPage(await browser.open(agent.url));
  await expect.poll(exampleApp(page).status).toContain("connected: extension");

  await agent.kill();
  await expect.poll(exampleApp(page).status).toContain("not running");
  agent.configure("listen: 127.0.0.1:22999");
  agent.url = "http://127.0.0.1:22999";
  await agent.start();
  await expect.poll(exampleApp(page).status).toContain("connected: extension");
  expect(await (await browser.popup(page)).getByRole("link", { name: "Open the status page" }).getAttribute("href")).toBe(agent.url);
  expect(await status.part("Problems").innerText()).toMatch(/another port.*discoverer up/s);
  const direct = await (await browser.open(`${localSite}/kit`)).evaluate((url) => kit.createClient({ url }).services().catch(String), agentUrl);
  expect(direct).toMatch(/not running at http:\/\/127\.0\.0\.1:22547.*another address.*createClient/);
});

test.each(["extension", "direct"])("an agent that is gone, back or suspended is shown as it is, by the way: %s", async (way) => {
  const { agent } = await agentWithTalker();
  await serveSites();
  const browser = await Browser.launch(way === "extension" ? await agent.extension() : undefined);
  const status = statusPage(await browser.open(agent.url));
  const page = await browser.open(localSite);
  const app = exampleApp(page);
  await expect.poll(app.status).toContain(`connected: ${way}`);

  await agent.kill();
  await expect.poll(app.status).toContain("not running");
  await app.say("Hi");
  await app.summarise();
  await expect.poll(() => page.getByRole("alert").count()).toBe(2);
  await agent.start();
  await expect.poll(() => page.getByRole("alert").count()).toBe(0);
  await agent.waitForService("talker", 1);
  await app.part("Chat").getByRole("button", { name: "Retry" }).click();
  await expect.poll(app.transcript).toEqual(["Hi", "one two"]);
  await expect.poll(status.state).toBe("running");

  agent.signal("SIGSTOP");
  const popup = way === "extension" ? await browser.popup(page) : undefined;
  await expect.poll(app.status).toContain("not answering");
  await expect.poll(status.state).toBe("not answering");
  await popup?.getByText("The agent is not answering").waitFor();
  agent.signal("SIGCONT");
  await expect.poll(app.status).toContain(`connected: ${way}`);
  await expect.poll(status.state).toBe("running");
  await popup?.getByRole("heading", { name: "talker" }).waitFor();
});

test("with Chrome's local-access prompt left open, Allow in the popup connects the page", async () => {
  const { agent } = await agentWithTalker();
  await serveSites();
  const browser = await Browser.launchWindowed(await agent.extension());
  await browser.acceptPromptFor(publicSite);
  const page = await browser.open(publicSite);
  const direct = page.waitForRequest(`${agentUrl}/_paperclip-discovery`);
  await page.getByRole("button", { name: "Connect" }).click();
  let ended = false;
  const end = () => (ended = true);
  void (await direct).response().then(end, end);

  const popup = await browser.popup(page);
  await popup.getByRole("button", { name: "Allow" }).waitFor();
  const permission = await page.evaluate(async () => (await navigator.permissions.query({ name: "loopback-network" as PermissionName })).state);
  expect([permission, ended]).toEqual(["prompt", false]);
  await popup.getByRole("button", { name: "Allow" }).click();
  // The request that waits on the prompt has two minutes left, far longer than this poll.
  await expect.poll(exampleApp(page).status).toContain("connected: extension");
});

test("the popup says that a site in the config keeps its access after Revoke, and how to end it", async () => {
  const { agent } = await agentWithTalker(`origins: [${publicSite}]`);
  await serveSites();
  const browser = await Browser.launch(await agent.extension());
  await browser.context.grantPermissions(["local-network-access"], { origin: publicSite });
  const page = await browser.open(publicSite);
  const popup = await browser.allow(page);
  await popup.getByRole("button", { name: "Revoke" }).click();
  await popup.getByRole("button", { name: "Allow" }).waitFor();
  await expect.poll(exampleApp(page).status).toContain("connected: direct");
  const site = () => popup.getByRole("region", { name: "This site" }).innerText();
  expect(await site()).toMatch(/May see and call your services, because your config allows it.*remove it from origins/s);
  expect(await page.evaluate(async (url) => (await fetch(`${url}/_paperclip-discovery`)).text(), agentUrl)).not.toContain("origins");

  agent.configure("");
  await expect.poll(site).toContain("Cannot see or call your services.");
  await page.getByRole("button", { name: "Connect" }).waitFor();
});

test("a hung action holds up no other, and Stop ends it, in the example and on the status page", async () => {
  const { agent, talker } = await agentWithTalker();
  await serveSites();
  const browser = await Browser.launch();
  const actions = exampleApp(await browser.open(localSite)).part("Actions");
  await actions.getByRole("button", { name: "hold" }).click();
  await actions.getByRole("button", { name: "echo" }).click();
  await actions.locator("output").waitFor();
  await expect.poll(() => talker.countLines("ran hold")).toBe(1);
  await actions.getByRole("button", { name: "Stop" }).click();
  await expect.poll(() => actions.getByRole("button", { name: "hold" }).isEnabled()).toBe(true);

  const status = statusPage(await browser.open(agent.url));
  await status.open("hold");
  await status.press("Run");
  await expect.poll(() => talker.countLines("ran hold")).toBe(2);
  await status.open("echo");
  await status.press("Run");
  expect(await status.result()).toContain("Discoverer finds");
  await status.open("hold");
  await expect.poll(status.outcome).toBe("Running…");
  await status.press("Stop");
  await expect.poll(status.outcome).toContain("Stopped");
  await expect.poll(() => status.part("Recent calls").getByText("CANCELLED").count()).toBe(2);
});
