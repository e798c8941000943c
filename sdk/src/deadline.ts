// Applies a call's `signal` and `timeout` options.
import { PaperclipError, toError } from "./errors.js";
import type { CallOptions } from "./types.js";

/** The longest delay that a timer takes; a longer one would fire at once. */
const maxTimerDelay = 2 ** 31 - 1;

/** Combines a call's signal and timeout into one signal. `toThrown` maps a failure to the error that the call throws. */
function deadline({ signal: given, timeout }: CallOptions) {
  const timeoutController = new AbortController();
  const expire = () => timeoutController.abort(new PaperclipError("TIMEOUT", `The call did not finish within ${String(timeout)} ms, and was cancelled.`));
  const timer = timeout === undefined ? undefined : setTimeout(expire, Math.min(timeout, maxTimerDelay));
  const signal = timeout === undefined ? given : AbortSignal.any(given ? [given, timeoutController.signal] : [timeoutController.signal]);
  return {
    signal,
    release: () => clearTimeout(timer),
    toThrown: (failure: unknown): unknown => (signal?.aborted ? signal.reason : toError(failure)),
  };
}

export async function withDeadline<T>(options: CallOptions, work: (signal: AbortSignal | undefined) => Promise<T>): Promise<T> {
  const { signal, release, toThrown } = deadline(options);
  try {
    return await work(signal);
  } catch (failure) {
    throw toThrown(failure);
  } finally {
    release();
  }
}

export async function* streamWithDeadline<T>(options: CallOptions, work: (signal: AbortSignal | undefined) => AsyncIterable<T>): AsyncGenerator<T, void> {
  const { signal, release, toThrown } = deadline(options);
  try {
    for await (const item of work(signal)) {
      signal?.throwIfAborted();
      yield item;
    }
  } catch (failure) {
    throw toThrown(failure);
  } finally {
    release();
  }
}
