import { expect, test } from "vitest";
import { Browser } from "./support/chromium.js";
import { exampleApp } from "./support/example-app.js";
import { Agent, need, Process, startOllama, startService } from "./support/machine.js";
import { binary } from "./support/paths.js";
import { localSite, serveSites } from "./support/site.js";
import { startVite, viteSite } from "./support/vite.js";

test("the page waits for a service, calls it, and a call outlasts its move to another port", async () => {
  const agent = await new Agent().start();
  const { requests } = await serveSites();
  const page = await (await Browser.launch(await agent.extension())).open(localSite);
  const app = exampleApp(page);
  await expect.poll(app.status).toContain("No AI service is running yet");

  const first = startService("summarizer", 3001);
  await expect.poll(app.status).toContain("connected: extension");
  await app.part("Summariser").getByRole("textbox").fill("Short. And long.");
  await app.summarise();
  await expect.poll(app.summary).toEqual(["Short, from 3001."]);

  await first.kill();
  await expect.poll(app.status).toContain("has stopped");
  await app.summarise();
  await page.getByRole("button", { name: "Summarising…" }).waitFor();
  const second = startService("summarizer", 28_123);
  await expect.poll(app.summary).toEqual(["Short, from 28123."]);
  expect([first.countLines("ran summarize"), second.countLines("ran summarize")]).toEqual([1, 1]);
  expect(requests.filter((request) => !request.includes("/assets/"))).toEqual(["GET /"]);
});

test("a three-line Python script is wrapped, found and called", async () => {
  const agent = await new Agent().start();
  await serveSites();
  const app = exampleApp(await (await Browser.launch(await agent.extension())).open(localSite));
  new Process(binary, ["wrap", "--action", "shout", "--", need("python3"), "examples/shout.py"], agent.env);
  await app.part("Actions").getByRole("textbox").fill("grüß dich");
  await app.part("Actions").getByRole("button", { name: "shout" }).click();
  expect(JSON.parse(await app.part("Actions").locator("output").innerText())).toEqual({ shout: "GRÜSS DICH" });
});

test.each(["extension", "same-origin", "direct"])("summary, chat and agent work on the real Ollama by the way: %s", async (way) => {
  await startOllama({
    hello: ["<think>", "Let", " me", " see", "</think>", "Hello", ",", " ", "<0xE4>", "<0xB8>", "<0x96>", "界"],
    shopper: ["<tool_call>", '{"name": "', "add_to_list", '", "arguments": ', '{"item": "', "eggs", '"}}', "</tool_call>"],
  });
  const agent = await new Agent("default_model: hello").start();
  await agent.waitForService("ollama", 2);
  await (way === "same-origin" ? startVite(agent, "dev") : serveSites());
  const browser = await Browser.launch(way === "extension" ? await agent.extension() : undefined);
  const app = exampleApp(await browser.open(way === "same-origin" ? viteSite : localSite));
  await expect.poll(app.status).toContain(`connected: ${way}`);

  await app.summarise();
  await expect.poll(app.summary).toEqual(["Hello, 世界"]);
  await app.say("Hi");
  await expect.poll(app.transcript).toEqual(["Hi", "Let me see\nHello, 世界"]);

  agent.configure("default_model: shopper");
  await expect.poll(async () => (await agent.registry()).routes?.find(({ action }) => action === "chat")?.model).toContain("shopper");
  await app.say("Still you?");
  await expect.poll(async () => (await app.transcript()).at(3)).toBe("Let me see\nHello, 世界");

  // This model asks for the tool at every turn, so the run ends at the app's limit of four.
  await app.ask("Pancakes");
  expect(await app.part("Agent").getByRole("alert").innerText()).toContain("after 4 turns");
  expect(await app.part("Agent").locator("output").innerText()).toBe("Shopping list: eggs, eggs, eggs");
});
