// The status page as the place to check a setup.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Browser } from "./support/chromium.js";
import { mountComponent, typeErrors } from "./support/component.js";
import { Agent, agentWithTalker, run, startService, tempDir, wrap } from "./support/machine.js";
import { fixture } from "./support/paths.js";
import { localSite, serveSites } from "./support/site.js";
import { statusPage } from "./support/status-page.js";

const awkward = `-It's "世界" \\ \`id\` $(id) \${x} </p>\nsecond\tline! 🙂`;
const startRecorder = (models: string[], port = 3003) => startService("recorder", port, { MODELS: JSON.stringify(models) });

test("what is typed, the result and the focus stay while services appear and the agent restarts", async () => {
  const { agent } = await agentWithTalker();
  const status = statusPage(await (await Browser.launch()).open(agent.url));
  await status.choose("Action");
  await status.field("Payload").fill('{"n": 1}');
  await status.press("Run");
  const result = await status.result();
  await status.field("Payload").fill('{"half": ');
  const now = async () => [await status.field("Action").inputValue(), await status.field("Payload").inputValue(), await status.result(), await status.hasFocus("Payload")];
  const before = [JSON.stringify(["talker", "echo"]), '{"half": ', result, true];

  await wrap(agent, "aardvark", {}, "cat");
  await status.part("Services").getByRole("heading", { name: "aardvark" }).waitFor();
  expect(await now()).toEqual(before);
  await agent.kill();
  await expect.poll(status.state).toBe("offline");
  expect(await now()).toEqual(before);
  await (await agent.start()).waitForService("talker");
  await expect.poll(status.state).toBe("running");
  expect(await now()).toEqual(before);
});

test("a schema becomes a form, its sample is valid, and numbers go and come back as typed", async () => {
  const agent = await new Agent().start();
  const properties = {
    size: { enum: ["small", "large"], description: "How big it is." },
    id: { type: "integer", minimum: 100 },
    share: { type: "number", exclusiveMinimum: 0, exclusiveMaximum: 1 },
    code: { type: "string", pattern: "^[A-Z]{3}-\\d+$" },
    name: { type: "string", minLength: 12 },
    mail: { anyOf: [{ type: "null" }, { type: "string", format: "email" }] },
    tags: { type: "array", items: { type: "string" }, minItems: 2, uniqueItems: true },
    tree: { $ref: "#/$defs/node" },
    rush: { type: "boolean" },
  };
  const node = { type: "object", properties: { children: { type: "array", items: { $ref: "#/$defs/node" } } }, required: ["children"] };
  await wrap(agent, "order", { type: "object", properties, required: Object.keys(properties).slice(0, -1), additionalProperties: false, $defs: { node } }, "cat");
  const status = statusPage(await (await Browser.launch()).open(agent.url));
  await status.open("order");
  await expect.poll(() => status.part("Try it").innerText()).toMatch(/How big it is.*integer · ≥ 100 · required.*boolean · optional/s);
  expect(await status.field("size").locator("option").allInnerTexts()).toEqual(["small", "large"]);
  await status.press("Run");
  expect(JSON.parse(await status.result())).toMatchObject({ size: "small", id: 100, code: "AAA-0" });

  await status.field("size").selectOption("large");
  await status.field("rush").selectOption("true");
  await status.field("id").fill("12x");
  await status.press("Run");
  expect(await status.field("id").evaluate((input: HTMLInputElement) => input.validationMessage)).toContain("Enter a number");
  await status.field("id").fill("1234567890123456789");
  await status.press("Run");
  await expect.poll(status.result).toMatch(/"large".*"id": 1234567890123456789,.*"rush": true/s);

  await status.choose("JSON");
  await status.field("Payload").fill((await status.field("Payload").inputValue()).replace("6789,", "6781,"));
  await status.press("Run");
  await expect.poll(status.result).toContain("1234567890123456781");
  await status.field("Payload").fill("{size: 1}");
  await status.press("Run");
  await status.part("Try it").getByRole("alert").getByText("not valid JSON").waitFor();
});

test("a prompt action's fields are shown, and its sample runs", async () => {
  const recorder = startRecorder(["only"]);
  const agent = await new Agent('actions: {translate: {prompt: "Into {{to.language}}: {{text}}", output: translation}}').start();
  await expect.poll(async () => (await agent.registry()).services[0]?.models).toHaveLength(1);
  const status = statusPage(await (await Browser.launch()).open(agent.url));
  await status.choose("Action");
  await status.field("Action").selectOption("translate · only");
  await status.field("text").fill("Good day");
  await status.press("Run");
  expect(JSON.parse(await status.result())).toHaveProperty("translation");
  expect(recorder.output).toContain("Into French: Good day");
  await status.field("Action").selectOption("summarize · only");
  expect(await status.part("Try it").locator(".field label").allInnerTexts()).toEqual(["text", "language", "max_length", "model"]);
});

test("every snippet compiles or runs as pasted, and repeats the call", async () => {
  const recorder = startRecorder(["other", `it's "模型"`]);
  const agent = await new Agent().start();
  const log = join(tempDir(), "payloads");
  await wrap(agent, "note", { type: "object", properties: { text: { type: "string" }, id: { type: "integer" } } }, "sh", "-c", `tee -a ${log}; echo >> ${log}`);
  await serveSites();
  const browser = await Browser.launch();
  const status = statusPage(await browser.open(agent.url));
  const modules: string[] = [];

  /** Runs each snippet on show, and expects it to add the same line to `received` as the page's own call did. */
  async function repeat(languages: string[], received: () => string[], answer: string) {
    const [made, count] = [received().at(-1), received().length];
    expect(await status.languages()).toEqual(languages);
    for (const [at, language] of languages.entries()) {
      await status.choose(language);
      const code = await status.snippet();
      if (language === "React") {
        const page = await browser.open(`${localSite}/kit`);
        await mountComponent(page, code);
        if (code.includes("<button")) await page.getByRole("button").click();
        await expect.poll(() => page.locator("main > :is(pre, p:has(+ button))").innerText()).toContain(answer);
        await page.close();
      } else {
        expect(await (language === "OpenAI SDK" ? run(process.execPath, ["--input-type=module", "-e", code]) : agent.shell(code))).toContain(answer);
      }
      if (code.startsWith("import")) modules.push(code);
      await expect.poll(() => received().slice(count), { message: language }).toEqual(Array(at + 1).fill(made));
    }
  }

  const chats = () => recorder.output.trim().split("\n");
  await status.open("模型");
  for (const turn of [1, 2]) {
    await status.say(awkward);
    await expect.poll(async () => (await status.notes()).filter((note) => note.endsWith("complete"))).toHaveLength(turn);
    expect(JSON.parse(chats().at(-1)!)).toMatchObject({ model: `it's "模型"`, messages: { length: 2 * turn - 1, 0: { content: awkward } } });
    await repeat(["React", "curl", "OpenAI SDK"], chats, "好");
  }

  // Only the layout of the JSON may differ. The number is compared as text, since parsing would round it.
  const payloads = () => (readFileSync(log, "utf8").match(/^\{.*?\}\s*$/gms) ?? []).map((json) => `${(JSON.parse(json) as { text: string }).text} ${/"id":\s*(\d+)/.exec(json)?.[1]}`);
  await status.open("note");
  await status.field("text").fill(awkward);
  for (const id of ["7", "1234567890123456789"]) {
    await status.field("id").fill(id);
    await status.press("Run");
    await expect.poll(status.result).toContain(`"id": ${id}`);
    await expect.poll(() => payloads().at(-1)).toBe(`${awkward} ${id}`);
    await repeat(["React", "curl", "Command line"], payloads, "世界");
  }
  expect([modules.length, typeErrors(modules)]).toEqual([6, ""]);
});

test("each line that connects a coding tool starts it, pointed at the agent and the picked model", async () => {
  startRecorder(["other", "it's 模型"]);
  const agent = await new Agent().start();
  const status = statusPage(await (await Browser.launch()).open(agent.url));
  await status.open("模型");
  const tools = tempDir();
  const group = status.page.getByRole("group", { name: "Coding tool" });
  for (const label of await group.locator("option").allInnerTexts()) {
    await group.getByRole("combobox").selectOption(label);
    const line = await group.locator("code").innerText();
    // The Go tests run the real tools. This one only shows what it was given.
    writeFileSync(join(tools, line.split(" ").at(-1)!), '#!/bin/sh\necho "$OPENAI_BASE_URL"', { mode: 0o755 });
    expect(decodeURIComponent(await agent.shell(`HOME=${tools}; PATH=${tools}:$PATH; ${line}`))).toMatch(/^http:\/\/127\.0\.0\.1:22547\/m\/.*it's 模型/);
  }
});

test("among 300 models one is found at once; problems are at the top; keyed and on-demand services are offered or explained", async () => {
  startRecorder(Array.from({ length: 300 }, (_, n) => `model-${n}`));
  const paid = startRecorder(["costly"], 28_124);
  const config = `services:
  paid: {url: "http://127.0.0.1:28124", kind: openai, api_key_env: TEST_KEY}
  lazy: {command: [${process.execPath}, ${fixture("summarizer.js")}], start: on-demand}
`;
  const agent = await new Agent(config).start();
  await agent.waitForService("paid", 1);
  const page = await (await Browser.launch()).open(agent.url);
  await page.setViewportSize({ width: 400, height: 700 });
  const status = statusPage(page);
  await status.part("Services").getByRole("button", { name: "292 more" }).waitFor();

  await page.getByRole("searchbox").fill("EL-287");
  await expect.poll(() => status.part("Services").getByRole("button").allInnerTexts()).toEqual([expect.stringContaining("model-287")]);
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await expect.poll(() => status.hasFocus("Message")).toBe(true);
  await page.keyboard.type("Hi\n");
  await expect.poll(status.notes).toEqual([expect.stringMatching(/\/model-287 · 3 tokens · complete$/)]);
  await fetch(`${agent.url}/v1/chat`, { method: "POST", headers: { "user-agent": "curl/8.5.0" }, body: '{"query":"Hi"}' }).then((reply) => reply.text());
  await expect.poll(() => status.part("Recent calls").locator("tbody tr").first().innerText()).toMatch(/curl.*12 → 3\s+[\d.]+ m?s\s+[\d.,]+ tok\/s/s);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(400);

  await page.getByRole("searchbox").fill("");
  await status.open("costly");
  await status.field("Message").fill(awkward);
  await status.part("Try it").getByText("uses your stored key").waitFor();
  expect(await agent.shell(await status.snippet())).toContain("好");
  await expect.poll(() => paid.output).toContain(JSON.stringify(awkward));

  await status.part("Services").getByText("on demand").waitFor();
  await status.open("any action");
  await status.field("Action name").fill("summarize");
  await status.field("Payload").fill('{"text": "Lazy. Indeed."}');
  await status.press("Run");
  expect(await status.result()).toContain("Lazy, from");

  agent.configure(`${config}default-model: x\n`);
  await status.part("Problems").getByText("config.yaml:4").waitFor();
  await page.evaluate(() => scrollTo(0, 0));
  expect((await status.part("Problems").boundingBox())?.y).toBeLessThan(100);
});

test("the snippet follows the picker back to the default model, and a half-typed field is not thrown away", async () => {
  const { agent } = await agentWithTalker();
  await wrap(agent, "tag", { type: "object", properties: { tags: { type: "array" } } }, "cat");
  const status = statusPage(await (await Browser.launch()).open(agent.url));
  await status.open(/^talker-1/);
  await status.say("hello");
  await expect.poll(status.notes).toEqual([expect.stringContaining("complete")]);
  await status.field("Model").selectOption("");
  await status.field("Message").fill("again");
  await expect.poll(status.snippet).toContain('send("again")');
  expect(await status.snippet()).not.toContain("model:");

  await status.open(/^tag/);
  await status.field("tags").fill('["half');
  await status.part("Try it").getByRole("radio", { name: "JSON" }).click();
  expect([await status.field("tags").inputValue(), await status.hasFocus("tags")]).toEqual(['["half', true]);

  await status.open(/^echo/);
  await status.field("Payload").waitFor();
  await status.choose("Chat");
  await status.open(/^tag/);
  expect(await status.field("tags").evaluate((input: HTMLTextAreaElement) => [input.value, input.validationMessage])).toEqual(['["half', "Enter this value as JSON."]);
  await status.part("Try it").getByText("not valid JSON yet").waitFor();
  await status.field("tags").fill('["whole"]');
  await status.press("Run");
  expect(JSON.parse(await status.result())).toEqual({ tags: ["whole"] });

  await status.choose("JSON");
  await status.field("Payload").fill('{"tags": [1]}');
  await status.choose("Form");
  expect(await status.field("tags").inputValue()).toBe("[1]");
});

test("a browser without JSON.rawJSON is told what actions need, and can still chat", async () => {
  const { agent } = await agentWithTalker();
  const browser = await Browser.launch();
  await browser.context.addInitScript("delete JSON.rawJSON; delete JSON.isRawJSON");
  const status = statusPage(await browser.open(agent.url));
  await status.open(/^echo/);
  await status.part("Try it").getByText("Firefox 135").waitFor();
  await status.choose("Chat");
  await status.say("hello");
  await expect.poll(status.notes).toEqual([expect.stringContaining("complete")]);
});

test("a long chat keeps every message and shows the newest; its code is abridged, and Copy has all of it", async () => {
  const { agent } = await agentWithTalker();
  await serveSites();
  const browser = await Browser.launch();
  await browser.context.grantPermissions(["clipboard-read", "clipboard-write"]);
  const questions = Array.from({ length: 23 }, (_, n) => `question ${n} ${"and more ".repeat(40)}`);
  for (const url of [localSite, agent.url]) {
    const page = await browser.open(url);
    const [input, items] = [page.getByRole("textbox", { name: "Message" }), page.locator(":is(.log, .transcript) li")];
    for (const [at, question] of questions.entries()) {
      await input.fill(question);
      await input.press("Enter");
      await expect.poll(() => items.nth(2 * at + 1).textContent()).toContain("one two");
    }
    expect(await items.and(page.locator(".user")).allTextContents()).toEqual(questions);
    const isInView = (item: Element) => Math.abs(item.getBoundingClientRect().bottom - item.closest(".log, .transcript")!.getBoundingClientRect().bottom) < 10;
    expect(await items.last().evaluate(isInView)).toBe(true);
  }

  const status = statusPage(browser.context.pages().at(-1)!);
  expect(await status.snippet()).toMatch(/^import.*question 0 .*Copy has all of it.*question 22 /s);
  await status.press("Copy");
  const copied = async () => (await status.page.evaluate(() => navigator.clipboard.readText())).match(/question \d+ (and more )+/g);
  await expect.poll(copied).toEqual(questions);
});
