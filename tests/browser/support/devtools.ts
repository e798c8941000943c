// Chromium over the bare DevTools protocol. A worker never stops while a debugger is attached, so only pages are.
import { expect } from "vitest";
import { chromiumPath, debuggingUrl, flags } from "./chromium.js";
import { callSource, connectCommands, type SendCommand } from "./commands.js";
import { isUp, Process, tempDir } from "./machine.js";

interface Target {
  url: string;
  webSocketDebuggerUrl: string;
}

export async function launchBare(extensions: string[]): Promise<void> {
  const quiet = ["--headless", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync"];
  const sandbox = process.getuid?.() === 0 ? ["--no-sandbox"] : [];
  new Process(chromiumPath(), [...flags(extensions), ...quiet, ...sandbox, `--user-data-dir=${tempDir()}`, "about:blank"]);
  await expect.poll(() => isUp(`${debuggingUrl}/json`)).toBe(true);
  if (extensions.length > 0) await expect.poll(() => findTarget("/worker.js")).toBeDefined();
}

/** The running target whose URL ends so. */
export async function findTarget(ending: string): Promise<Target | undefined> {
  return ((await (await fetch(`${debuggingUrl}/json`)).json()) as Target[]).find(({ url }) => url.endsWith(ending));
}

export class Session {
  readonly send: SendCommand;

  private constructor(send: SendCommand) {
    this.send = send;
  }

  static async attach({ webSocketDebuggerUrl }: Target): Promise<Session> {
    return new Session(await connectCommands(webSocketDebuggerUrl));
  }

  /** Opens a tab in front of the others, and waits until its page has loaded. */
  static async open(url: string): Promise<Session> {
    const session = await Session.attach((await (await fetch(`${debuggingUrl}/json/new?${url}`, { method: "PUT" })).json()) as Target);
    await expect.poll(() => session.evaluate(() => location.href !== "about:blank" && document.readyState)).toBe("complete");
    return session;
  }

  async evaluate<T, Args extends unknown[]>(fn: (...args: Args) => T, ...args: Args): Promise<Awaited<T>> {
    const { result, exceptionDetails } = await this.send<{ result: { value: Awaited<T> }; exceptionDetails?: object }>("Runtime.evaluate", {
      expression: callSource(fn, args),
      awaitPromise: true,
      returnByValue: true,
    });
    if (exceptionDetails) throw new Error(JSON.stringify(exceptionDetails));
    return result.value;
  }
}
