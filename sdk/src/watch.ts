import { createParser } from "eventsource-parser";
import { allowedEvent, type Connect } from "./connector.js";
import { agentSilent, PaperclipError, toError } from "./errors.js";
import { startHeartbeat } from "./heartbeat.js";
import { ensureOk, readText } from "./replies.js";
import { overallReadiness } from "./readiness.js";
import { discoveryPath, scope } from "./transport.js";
import type { Registry, Snapshot } from "./types.js";

/** The snapshot before the agent has answered, and during server rendering. */
export const connecting: Snapshot = { status: "connecting", hint: "Looking for the discoverer agent…", error: null, services: [], registry: null, way: null };

const minBackoff = 100;
const maxBackoff = 3000;
/** Events on `window` that end the backoff early. */
const retryEvents = [allowedEvent, "focus", "pageshow"];

/** One stream of the registry, shared by all watchers and open only while there are any. */
export class Watch {
  snapshot = connecting;
  readonly #connect: Connect;
  readonly #listeners = new Set<(snapshot: Snapshot) => void>();
  /** The last snapshot that came from the agent. */
  #received: Snapshot | undefined;
  #running: AbortController | undefined;
  #endBackoff: (() => void) | undefined;

  constructor(connect: Connect) {
    this.#connect = connect;
  }

  subscribe(fn: (snapshot: Snapshot) => void): () => void {
    const listener = (snapshot: Snapshot) => {
      // Each listener runs in its own microtask, so that an exception affects neither the others nor the stream.
      queueMicrotask(() => this.#listeners.has(listener) && fn(snapshot));
    };
    this.#listeners.add(listener);
    if (this.snapshot !== connecting) listener(this.snapshot);
    if (!this.#running) {
      this.#running = new AbortController();
      void this.#run(this.#running.signal);
    }
    return () => {
      this.#listeners.delete(listener);
      // Deferred, because StrictMode and route changes unsubscribe and subscribe again within one task.
      setTimeout(() => this.#stopIfUnwatched());
    };
  }

  /** Ends the current backoff, if any. */
  readonly retry = (): void => this.#endBackoff?.();

  #stopIfUnwatched(): void {
    if (this.#listeners.size > 0) return;
    this.#running?.abort();
    this.#running = undefined;
    this.snapshot = connecting;
    this.retry();
  }

  async #run(signal: AbortSignal): Promise<void> {
    for (let backoff = minBackoff; ; backoff = Math.min(2 * backoff, maxBackoff)) {
      const before = this.#received;
      const failure = await this.#stream(signal).catch(toError);
      if (signal.aborted) return;
      const worked = this.#received !== before;
      // A working stream often ends only because the extension's worker stopped, so reconnect once before reporting it.
      if (worked) backoff = minBackoff;
      else this.#publishFailure(failure);
      await this.#sleep(backoff);
      if (this.#running?.signal !== signal) return;
    }
  }

  async #stream(signal: AbortSignal): Promise<never> {
    const { way, send } = await this.#connect(false);
    let latest: Snapshot | undefined;
    const stopHeartbeat = startHeartbeat(send, (answering) => {
      if (!answering) this.#publishFailure(agentSilent());
      else if (latest) this.#publish(latest);
    });
    try {
      const response = await ensureOk(await send({ method: "GET", path: discoveryPath, headers: [["accept", "text/event-stream"]], signal }));
      let newest: string | undefined;
      const parser = createParser({ onEvent: ({ data }) => (newest = data) });
      for await (const text of readText(response)) {
        parser.feed(text);
        if (newest === undefined || signal.aborted) continue;
        const registry = JSON.parse(newest) as Registry;
        newest = undefined;
        latest = { ...overallReadiness(registry.services), error: null, services: registry.services, registry, way };
        this.#received = latest;
        this.#publish(latest);
      }
      throw new PaperclipError("AGENT_UNREACHABLE", "The discoverer agent is stopping.");
    } finally {
      stopHeartbeat();
    }
  }

  async #sleep(time: number): Promise<void> {
    let timer: ReturnType<typeof setTimeout> | undefined;
    for (const event of retryEvents) scope.addEventListener?.(event, this.retry);
    await new Promise<void>((end) => {
      this.#endBackoff = end;
      timer = setTimeout(end, time);
    });
    for (const event of retryEvents) scope.removeEventListener?.(event, this.retry);
    clearTimeout(timer);
  }

  #publishFailure(error: PaperclipError): void {
    if (error.message !== this.snapshot.hint) this.#publish({ ...connecting, status: "unreachable", hint: error.message, error });
  }

  #publish(snapshot: Snapshot): void {
    this.snapshot = snapshot;
    for (const listener of this.#listeners) listener(snapshot);
  }
}
