import { useRef, useState } from "react";
import { encodeAction } from "../../../sdk/src/encode.js";
import { messageOf } from "../../../sdk/src/errors.js";
import { answererOf, ensureOk, readActionData } from "../../../sdk/src/replies.js";
import { executePath, servicePath } from "../../../sdk/src/transport.js";
import type { Answerer } from "../../../sdk/src/types.js";
import { client } from "./client.js";
import { parseExact, pretty } from "./json.js";

export type Outcome =
  | { state: "idle" | "running" | "stopped" }
  | { state: "failed"; message: string; notSent: boolean }
  | ({ state: "done"; text: string; ms: number } & Answerer);

/** Laying out megabytes of text would freeze the page. */
const shownLength = 20_000;

const clip = (text: string) => (text.length > shownLength ? `${text.slice(0, shownLength)}\n… and ${(text.length - shownLength).toLocaleString("en")} more characters` : text);

/** Uses `fetch` and not `execute`, to send the payload as typed, to show the result's numbers exactly, and to learn who answered. */
async function call(service: string | undefined, action: string, payload: string, signal: AbortSignal): Promise<Outcome> {
  const start = performance.now();
  const response = await ensureOk(await client.fetch(servicePath(service, executePath), { method: "POST", body: encodeAction(action, payload), signal }));
  const data = await readActionData(response, parseExact);
  return { state: "done", text: clip(pretty(data ?? null)), ms: performance.now() - start, ...answererOf(response) };
}

/** One action's call at a time. `payload` must be valid JSON. */
export function useActionCall() {
  const [outcome, setOutcome] = useState<Outcome>({ state: "idle" });
  const running = useRef<AbortController>(null);

  async function run(service: string | undefined, action: string, payload: string): Promise<void> {
    const controller = new AbortController();
    running.current = controller;
    setOutcome({ state: "running" });
    const result = await call(service, action, payload, controller.signal).catch(
      (failure: unknown): Outcome => ({ state: "failed", message: messageOf(failure), notSent: (failure as { code?: string }).code === "AGENT_UNREACHABLE" }),
    );
    if (!controller.signal.aborted) setOutcome(result);
  }

  function stop(): void {
    running.current?.abort();
    setOutcome({ state: "stopped" });
  }

  return { outcome, run, stop };
}
