// Real processes for one test. All of it ends with the test.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { promisify } from "node:util";
import type { Registry } from "paperclip-discoverer";
import { expect, onTestFailed, onTestFinished, TestRunner } from "vitest";
import { agentUrl, binary, cache, fixture, root } from "./paths.js";

export function tempDir(): string {
  const dir = mkdtempSync(join(tmpdir(), "discoverer-test-"));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true, maxRetries: 10 }));
  return dir;
}

/** Skips a test that this system cannot run, loudly. Under CI it fails instead. */
export function skip(why: string): never {
  if (process.env.CI) throw new Error(`cannot skip under CI: ${why}`);
  const test = TestRunner.getCurrentTest();
  console.error(`SKIPPED ${test?.name}: ${why}`);
  test?.context.skip(why);
  throw new Error(why);
}

/** The path of the first of these programs that is installed; or the test is skipped. */
export function need(...names: string[]): string {
  const places = (name: string) => [process.env.DISCOVERER_RUNTIMES, join(cache, name, "bin"), ...(process.env.PATH ?? "").split(delimiter), "/usr/sbin"];
  const found = names.flatMap((name) => places(name).map((dir) => dir && join(dir, name))).find((path) => path && existsSync(path));
  return found ?? skip(`${names.join(" or ")} is not installed`);
}

export class Process {
  output = "";
  readonly #child;
  readonly #exit;

  constructor(program: string, args: string[], env: Record<string, string> = {}, cwd = root) {
    this.#child = spawn(program, args, { cwd, env: { ...process.env, ...env }, detached: true });
    this.#exit = once(this.#child, "exit");
    for (const stream of [this.#child.stdout, this.#child.stderr]) stream.setEncoding("utf8").on("data", (text: string) => (this.output += text));
    onTestFailed(() => console.error(`--- ${program} ${args.join(" ")}\n${this.output.slice(-2000)}`));
    onTestFinished(() => this.kill());
  }

  /** How many lines of its output are exactly `line`. */
  countLines(line: string): number {
    return this.output.split("\n").filter((other) => other === line).length;
  }

  writeLine(line: string): void {
    this.#child.stdin.write(`${line}\n`);
  }

  signal(name: NodeJS.Signals): void {
    this.#child.kill(name);
  }

  /** Ends the process and its group. */
  async kill(signal: NodeJS.Signals = "SIGKILL"): Promise<void> {
    const { pid, exitCode, signalCode } = this.#child;
    if (pid && exitCode === null && signalCode === null) process.kill(-pid, signal);
    await this.#exit;
  }
}

export async function run(program: string, args: string[], env: Record<string, string> = {}): Promise<string> {
  const running = promisify(execFile)(program, args, { cwd: root, env: { ...process.env, ...env } });
  running.child.stdin?.end();
  return (await running).stdout;
}

export const isUp = (url: string) =>
  fetch(url).then(
    (response) => response.arrayBuffer().then(() => true),
    () => false,
  );

export class Agent {
  readonly home = tempDir();
  readonly env = { DISCOVERER_HOME: this.home, TEST_KEY: "stored-key" };
  url: string;
  #process: Process | undefined;

  constructor(config = "", url = agentUrl) {
    this.url = url;
    this.configure(config);
  }

  configure(config: string): void {
    writeFileSync(join(this.home, "config.yaml"), config);
  }

  async start(...flags: string[]): Promise<this> {
    this.#process = new Process(binary, ["serve", ...flags], this.env);
    await expect.poll(() => isUp(`${this.url}/health`)).toBe(true);
    return this;
  }

  async kill(): Promise<void> {
    await this.#process?.kill();
  }

  signal(name: "SIGSTOP" | "SIGCONT"): void {
    this.#process?.signal(name);
  }

  /** Installs the extension, and returns its folder. */
  async extension(dir = join(this.home, "unpacked")): Promise<string> {
    await run(binary, ["extension", "install", "--dir", dir], this.env);
    return dir;
  }

  /** Runs a line as a user of this agent would in a terminal. */
  shell(line: string): Promise<string> {
    return run("sh", ["-c", line], { ...this.env, PATH: `${dirname(binary)}${delimiter}${process.env.PATH}` });
  }

  async registry(): Promise<Registry> {
    return (await (await fetch(`${this.url}/_paperclip-discovery`)).json()) as Registry;
  }

  /** Waits until the service is healthy, with at least that many models. */
  async waitForService(name: string, models = 0): Promise<void> {
    const ready = ({ services }: Registry) => services.some((service) => service.name === name && service.status === "healthy" && service.models.length >= models);
    await expect.poll(() => this.registry().then(ready)).toBe(true);
  }
}

export const startService = (name: "crowd" | "recorder" | "summarizer" | "talker", port: number, env: Record<string, string> = {}) =>
  new Process(process.execPath, [fixture(`${name}.js`)], { PAPERCLIP_PORT: String(port), ...env });

/** An agent that has found the talker. */
export async function agentWithTalker(config = "") {
  const talker = startService("talker", 3002);
  const agent = await new Agent(config).start();
  await agent.waitForService("talker", 1);
  return { agent, talker };
}

/** Starts the real Ollama, with models that always say the given tokens. */
export async function startOllama(models: Record<string, string[]>): Promise<Process> {
  const [ollama, dir] = [need("ollama"), tempDir()];
  const env = { HOME: dir, OLLAMA_MODELS: join(dir, "models") };
  const server = new Process(ollama, ["serve"], env);
  if (Object.keys(models).length > 0) await run(need("go"), ["run", "./internal/tinymodel/cmd", "-dir", dir, ...Object.entries(models).map(([name, tokens]) => `${name}=${tokens.join("|")}`)]);
  await expect.poll(() => isUp("http://127.0.0.1:11434")).toBe(true);
  for (const name of Object.keys(models)) await run(ollama, ["create", name, "-f", join(dir, `${name}.Modelfile`)], env);
  return server;
}

/** Serves a command as an action with a schema, by `discoverer wrap`. */
export async function wrap(agent: Agent, action: string, schema: object, ...command: string[]): Promise<Process> {
  const file = join(tempDir(), "schema.json");
  writeFileSync(file, JSON.stringify(schema));
  const wrapper = new Process(binary, ["wrap", "--action", action, "--schema", file, "--", ...command], agent.env);
  await agent.waitForService(action);
  return wrapper;
}
