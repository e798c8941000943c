import { useCallback } from "react";
import type { Client } from "../client.js";
import { type PaperclipError, toError } from "../errors.js";
import { type Readiness, serviceReadiness } from "../readiness.js";
import type { CallOptions, Payload } from "../types.js";
import { useClient, useReadiness } from "./services.js";
import { Store, useStore } from "./store.js";

interface ActionCall {
  action: string;
  payload?: Payload;
}

/** Resolves to the action's `data`, or to `null` when the call failed or was aborted. It never rejects. */
export interface Execute {
  <Data = Record<string, unknown>>(action: string, payload?: Payload, options?: CallOptions): Promise<Data | null>;
  <Data = Record<string, unknown>>(call: ActionCall, options?: CallOptions): Promise<Data | null>;
}

interface State {
  /** Whether the newest call is running. */
  loading: boolean;
  /** Why the newest call failed. */
  error: PaperclipError | null;
}

export interface UsePaperclip extends State, Readiness {
  execute: Execute;
  /** Cancels all the running calls of this hook. */
  cancel: () => void;
}

class Calls extends Store<State> {
  #newest = 0;
  readonly #running = new Set<AbortController>();

  readonly cancel = (): void => {
    for (const call of this.#running) call.abort();
  };

  execute(client: Client, { action, payload }: ActionCall, options: CallOptions): Promise<unknown> {
    const call = new AbortController();
    const signal = options.signal ? AbortSignal.any([options.signal, call.signal]) : call.signal;
    return this.once([action, payload, options.service], signal, async () => {
      this.#running.add(call);
      this.#newest++;
      const number = this.#newest;
      let error: PaperclipError | null = null;
      this.update({ loading: true, error });
      try {
        return await client.execute(action, payload, { ...options, signal });
      } catch (failure) {
        if (!signal.aborted) error = toError(failure);
        return null;
      } finally {
        this.#running.delete(call);
        if (number === this.#newest) this.update({ loading: false, error });
      }
    });
  }
}

/** Calls Paperclip actions: on whichever service has them, or on the one with that name or loopback URL. */
export function usePaperclip(service?: string): UsePaperclip {
  const client = useClient();
  const [calls, state] = useStore(() => new Calls({ loading: false, error: null }));
  const execute = useCallback(
    (first: string | ActionCall, second?: Payload, third?: CallOptions) => {
      const [call, options] = typeof first === "string" ? [{ action: first, payload: second }, third] : [first, second as CallOptions | undefined];
      return calls.execute(client, call, { ...options, service: options?.service ?? service });
    },
    [calls, client, service],
  ) as Execute;
  return { execute, cancel: calls.cancel, ...state, ...useReadiness((snapshot) => serviceReadiness(snapshot, service)) };
}
