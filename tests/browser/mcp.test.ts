// Pages and MCP servers, with the real server-filesystem.
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import { Browser } from "./support/chromium.js";
import { mountComponent } from "./support/component.js";
import { exampleApp } from "./support/example-app.js";
import { Agent, startOllama, tempDir } from "./support/machine.js";
import { root } from "./support/paths.js";
import { localSite, publicSite, serveSites } from "./support/site.js";
import { statusPage } from "./support/status-page.js";
import { startVite, viteSite } from "./support/vite.js";

const server = join(root, "node_modules/@modelcontextprotocol/server-filesystem/dist/index.js");
const entry = (dir: string, more = "") => `{kind: mcp, command: [${process.execPath}, ${server}, ${dir}], start: on-demand, ${more}}`;
/** The tokens of a model that asks for one tool at every turn. */
const asksFor = (tool: string, input: object) => ["<tool_call>", '{"name": "', tool, '", "arguments": ', JSON.stringify(input), "}", "</tool_call>"];
const writer = asksFor("write_file", { path: "haiku.txt", content: "clip" });
const grantBox = (popup: Page, name: string) => popup.getByRole("checkbox", { name: `use the tools of ${name}` });

test("a page with leave runs server-filesystem through useAgent, and a refused write does not happen", async () => {
  await startOllama({ writer });
  const dir = tempDir();
  const agent = await new Agent(`services: {files: ${entry(dir)}}`).start();
  await agent.waitForService("ollama", 1);
  await serveSites();
  const browser = await Browser.launch(await agent.extension());
  const page = await browser.open(localSite);
  const panel = exampleApp(page).part("Tools");
  const press = (name: string) => panel.getByRole("button", { name }).click();
  await panel.getByText("may not use the tools of files yet").waitFor();
  await grantBox(await browser.popup(page), "files").click();
  await panel.getByText("may not use the tools of files yet").waitFor({ state: "detached" });

  await press("Run");
  expect(await panel.getByRole("textbox").inputValue()).toContain("haiku");
  expect(await panel.getByRole("alertdialog").innerText()).toMatch(/write_file.*may change things.*haiku\.txt/s);
  await press("Refuse");
  await panel.getByText("Not run: the user refused").waitFor();
  await panel.getByRole("alertdialog").waitFor();
  expect(readdirSync(dir)).toEqual([]);
  await press("Allow");
  await panel.getByText("Successfully wrote").waitFor();
  expect(readFileSync(join(dir, "haiku.txt"), "utf8")).toBe("clip");
  await panel.getByRole("alertdialog").waitFor();
  await press("Stop");
  await panel.getByRole("alertdialog").waitFor({ state: "detached" });
});

test("with leave from the config and no approve, a read-only tool runs and a write does not", async () => {
  await startOllama({ writer, reader: asksFor("read_text_file", { path: "note.txt" }) });
  const dir = tempDir();
  writeFileSync(join(dir, "note.txt"), "回形针");
  await (await new Agent(`services: {files: ${entry(dir, `origins: ["${localSite}"]`)}}`).start()).waitForService("ollama", 2);
  await serveSites();
  const page = await (await Browser.launch()).open(`${localSite}/kit`);
  await mountComponent(
    page,
    `import { useAgent } from "paperclip-discoverer/react";
    import { useEffect } from "react";
    function Run({ model }) {
      const { run, steps, ending } = useAgent({ model, services: ["files"], maxSteps: 2 });
      useEffect(() => void run("Go"), [run]);
      return <p>{ending && steps.find(({ type }) => type === "result")?.content}</p>;
    }
    export default () => <><Run model="reader" /><Run model="writer" /></>;`,
  );
  await expect.poll(() => page.locator("p").allInnerTexts()).toEqual(["回形针", expect.stringContaining("not marked read-only")]);
  expect(readdirSync(dir)).toEqual(["note.txt"]);
});

/** Tries to write a file by every route to a tool, and returns the routes that did not refuse. */
const routesTo = (page: Page, name: string, key = "none") =>
  page.evaluate(
    async ([name, key]) => {
      const payload = { path: "written.txt", content: "x" };
      const rpc = (tool: string) => ({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: tool, arguments: payload } });
      const attempts: [string, object][] = [
        ["/api/v1/execute", { action: `${name}.write_file`, payload }],
        [`/s/${name}/api/v1/execute`, { action: "write_file", payload }],
        [`/s/${name}/api/v1/execute`, { action: "paperclip.describe" }],
        [`/s/${name}/mcp`, rpc("write_file")],
        ["/mcp", rpc(`${name}__write_file`)],
      ];
      const open: string[] = [];
      for (const [path, body] of attempts) {
        const headers = { "content-type": "application/json", accept: "application/json, text/event-stream", authorization: `Bearer ${key}` };
        const reply = await kit.paperclip.fetch(path, { method: "POST", headers, body: JSON.stringify(body) });
        const text = await reply.text();
        // To a caller without leave, the tool does not exist on the server of all tools.
        if (reply.status !== 403 && !(path === "/mcp" && !text.includes("Successfully"))) open.push(`${path} ${reply.status}`);
      }
      return open;
    },
    [name, key] as const,
  );

test("no page reaches a tool without leave; leave is for one service and one program", async () => {
  const [dir, otherDir] = [tempDir(), tempDir()];
  const config = (folder: string) => `services: {files: ${entry(folder)}, other: ${entry(otherDir)}}`;
  const agent = await new Agent(config(dir)).start();
  await serveSites();
  const browser = await Browser.launch(await agent.extension());
  const [local, site] = [await browser.open(`${localSite}/kit`), await browser.open(`${publicSite}/kit`)];
  await browser.allow(site);
  await site.waitForFunction(() => window.paperclip);
  const token = readFileSync(join(agent.home, "token"), "utf8").trim();
  for (const page of [local, site]) expect([await routesTo(page, "files"), await routesTo(page, "files", token)]).toEqual([[], []]);
  expect((await agent.registry()).services.map(({ status, actions }) => [status, actions])).toEqual(Array(2).fill(["stopped", []]));

  const popup = await browser.popup(site);
  const write = (page: Page, name: string) => page.evaluate((name) => kit.paperclip.execute(`${name}.write_file`, { path: "written.txt", content: "x" }).then(() => "written", kit.codeOf), name);
  await grantBox(popup, "files").click();
  await expect.poll(() => write(site, "files")).toBe("written");
  expect([readdirSync(dir), await routesTo(site, "other"), await routesTo(local, "files"), readdirSync(otherDir)]).toEqual([["written.txt"], [], [], []]);

  expect(await routesTo(site, "files")).toHaveLength(5);

  const newDir = tempDir();
  agent.configure(config(newDir));
  await popup.getByText("Your grant has lapsed").waitFor();
  expect([await grantBox(popup, "files").isChecked(), await routesTo(site, "files"), readdirSync(newDir)]).toEqual([false, [], []]);
  await grantBox(popup, "files").click();
  await expect.poll(() => write(site, "files")).toBe("written");

  // The same program, after a restart of the agent, keeps the grant.
  await agent.kill();
  await agent.start();
  await expect.poll(() => write(site, "files")).toBe("written");
  await grantBox(popup, "files").click();
  await expect.poll(() => write(site, "files")).toBe("FORBIDDEN");
});

test("the direct way and the Vite plugin reach no tool, and the status page gives the line that does", async () => {
  const dir = tempDir();
  const agent = await new Agent(`services: {files: ${entry(dir)}}`).start();
  await serveSites();
  await startVite(agent, "preview");
  const browser = await Browser.launch();
  const [direct, viaVite] = [await browser.open(`${localSite}/kit`), await browser.open(`${viteSite}/assets/`)];
  await viaVite.addScriptTag({ url: `${localSite}/kit.js` });
  for (const page of [direct, viaVite]) expect(await routesTo(page, "files")).toEqual([]);
  const posted = await fetch(`${viteSite}/_paperclip/s/files/api/v1/execute`, { method: "POST", body: '{"action":"list_allowed_directories"}' });
  expect([posted.status, (await agent.registry()).services[0]?.status]).toEqual([403, "stopped"]);

  const status = statusPage(await browser.open(agent.url));
  await status.open("any tool");
  await status.field("Action name").fill("list_allowed_directories");
  expect(await agent.shell(await status.snippet())).toContain(dir);
  for (const page of [direct, viaVite]) expect(await page.evaluate(() => kit.paperclip.services())).toMatchObject([{ status: "healthy", actions: [] }]);
  await status.page.getByRole("searchbox").fill("write_file");
  await status.open("write_file");
  await status.field("path").fill("note.txt");
  await status.field("content").fill(`It's "世界"\nand more`);
  await status.part("Try it").getByText("this page may not call it").waitFor();
  expect(existsSync(join(dir, "note.txt"))).toBe(false);
  await agent.shell(await status.snippet());
  expect(readFileSync(join(dir, "note.txt"), "utf8")).toBe(`It's "世界"\nand more`);
});
