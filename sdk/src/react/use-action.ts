import { useCallback, useEffect } from "react";
import type { Client } from "../client.js";
import { encodePayload } from "../encode.js";
import { interrupted, PaperclipError, toError } from "../errors.js";
import { actionReadiness, type Readiness } from "../readiness.js";
import type { CallOptions, JsonText, Payload } from "../types.js";
import { useLatest } from "./latest.js";
import { useClient, useReadiness } from "./services.js";
import { Store, useStore } from "./store.js";

export type UseActionOptions = Omit<CallOptions, "signal">;

interface Outcome<Data = unknown> {
  /** The result for the present payload. It is `null` until that has come. */
  data: Data | null;
  error: PaperclipError | null;
  /** Whether the call is running, or is about to. */
  loading: boolean;
}

export interface UseAction<Data> extends Outcome<Data>, Readiness {
  /** Calls the action again with the present payload. Resolves to `data`, or to `null` if there is no payload or no result. */
  run: () => Promise<Data | null>;
  /** Cancels the present payload's call, whether it is running or still waits for a service. */
  cancel: () => void;
}

interface Request {
  key: string;
  action: string;
  payload: Payload | null;
  options: UseActionOptions;
}

const idle: Outcome<never> = { data: null, error: null, loading: false };
/** How many payloads' outcomes one hook remembers. */
const maxOutcomes = 100;

/** The outcome of each call, by a key made of its action, payload and service. So a late reply never shows for another payload. */
class Outcomes extends Store<{ outcomes: ReadonlyMap<string, Outcome> }> {
  readonly #running = new Map<string, AbortController>();
  readonly #latest: { readonly current: Request };

  constructor(latest: { readonly current: Request }) {
    super({ outcomes: new Map() });
    this.#latest = latest;
  }

  has(key: string): boolean {
    return this.state.outcomes.has(key);
  }

  async call(client: Client): Promise<unknown> {
    const { key, action, payload, options } = this.#latest.current;
    if (!payload) return null;
    this.#running.get(key)?.abort();
    const controller = new AbortController();
    this.#running.set(key, controller);
    this.#set(key, { ...idle, loading: true });
    const outcome = await client.execute(action, payload, { ...options, signal: controller.signal }).then(
      (data: unknown) => ({ ...idle, data: data ?? null }),
      (failure: unknown) => ({ ...idle, error: toError(failure) }),
    );
    if (controller.signal.aborted) return null;
    this.#running.delete(key);
    this.#set(key, outcome);
    return outcome.data;
  }

  readonly cancel = (): void => this.#cancel(this.#latest.current.key, idle);

  #cancel(key: string, outcome: Outcome): void {
    this.#running.get(key)?.abort();
    this.#running.delete(key);
    if (this.state.outcomes.get(key)?.loading !== false) this.#set(key, outcome);
  }

  /** A component that `<Activity>` hides keeps its state, and shows this error when it comes back. */
  protected override unmounted(): void {
    const error = interrupted("The call was cancelled when this part of the page was hidden.");
    for (const key of this.#running.keys()) this.#cancel(key, { ...idle, error });
  }

  /** The call is not repeated, so it keeps an error. The message changes, since the agent is no longer down. */
  protected override reconnected(isStale: (error: PaperclipError | null) => boolean): void {
    const error = new PaperclipError("AGENT_UNREACHABLE", "The call was not sent, because the agent could not be reached at the time.");
    for (const [key, outcome] of this.state.outcomes) if (isStale(outcome.error)) this.#set(key, { ...idle, error });
  }

  /** Forgets the oldest outcomes, but never the present payload's: its call would then be due again. */
  #set(key: string, outcome: Outcome): void {
    const others = [...this.state.outcomes].filter(([other]) => other !== key);
    const kept = others.filter(([other, { loading }], at) => loading || other === this.#latest.current.key || at > others.length - maxOutcomes);
    this.update({ outcomes: new Map([...kept, [key, outcome]]) });
  }
}

/** A payload as JSON, so that equal payloads compare equal. One that cannot be encoded gives `undefined`. */
function textOf(payload: Payload): JsonText | undefined {
  try {
    return encodePayload(payload);
  } catch {
    return undefined;
  }
}

/**
 * Calls an action once for each distinct payload, as soon as a service for it is ready. With a `null` payload it waits.
 * It never repeats a call by itself. Unmounting cancels its calls.
 */
export function useAction<Data = Record<string, unknown>>(action: string, payload: Payload | null, options: UseActionOptions = {}): UseAction<Data> {
  const client = useClient();
  const readiness = useReadiness((snapshot) => actionReadiness(snapshot, action, options.service));
  const key = JSON.stringify([action, options.service, payload ? (textOf(payload) ?? "invalid") : null]);
  const latest = useLatest({ action, payload, options, key });
  const [store, { outcomes }] = useStore(() => new Outcomes(latest));
  const run = useCallback(() => store.call(client) as Promise<Data | null>, [client, store]);

  const due = Boolean(payload) && !outcomes.has(key);
  const ready = readiness.status === "ready";
  useEffect(() => {
    // The store is asked again, because StrictMode runs this effect twice for one render.
    if (due && ready && !store.has(key)) void run();
  }, [due, key, ready, run, store]);

  const outcome = (outcomes.get(key) as Outcome<Data> | undefined) ?? { ...idle, loading: due && (ready || readiness.status === "connecting") };
  return { ...outcome, run, cancel: store.cancel, ...readiness };
}
