// The system's Firefox, over WebDriver BiDi. Playwright drives only a build of its own.
import { expect } from "vitest";
import { callSource, connectCommands, type SendCommand } from "./commands.js";
import { need, Process, tempDir } from "./machine.js";

/** Firefox with one tab. */
export class Firefox {
  readonly #send: SendCommand;
  readonly #context: string;

  private constructor(send: SendCommand, context: string) {
    this.#send = send;
    this.#context = context;
  }

  static async launch(): Promise<Firefox> {
    const home = tempDir();
    const process = new Process(need("firefox-esr", "firefox"), ["--headless", "--no-remote", "--profile", home, "--remote-debugging-port", "9556"], { HOME: home });
    await expect.poll(() => process.output, { timeout: 90_000 }).toContain("WebDriver BiDi listening");
    const send = await connectCommands("ws://127.0.0.1:9556/session");
    await send("session.new", { capabilities: {} });
    return new Firefox(send, (await send<{ context: string }>("browsingContext.create", { type: "tab" })).context);
  }

  async goto(url: string): Promise<void> {
    await this.#send("browsingContext.navigate", { context: this.#context, url, wait: "complete" });
  }

  /** Runs `fn` in the page. Its arguments and its result must be JSON. */
  async evaluate<T, Args extends unknown[]>(fn: (...args: Args) => T, ...args: Args): Promise<Awaited<T>> {
    const expression = `(async () => JSON.stringify(await ${callSource(fn, args)} ?? null))()`;
    const { result, exceptionDetails } = await this.#send<{ result: { value: string }; exceptionDetails?: { text: string } }>("script.evaluate", {
      expression,
      target: { context: this.#context },
      awaitPromise: true,
    });
    if (exceptionDetails) throw new Error(exceptionDetails.text);
    return JSON.parse(result.value) as Awaited<T>;
  }

  text(selector: string): Promise<string> {
    return this.evaluate((selector) => document.querySelector<HTMLElement>(selector)?.innerText ?? "", selector);
  }
}
