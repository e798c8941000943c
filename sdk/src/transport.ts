import { agentDown, interrupted } from "./errors.js";
import type { Way } from "./types.js";

/** The global object. On a server or in a worker some of these are missing. */
export const scope = globalThis as Partial<Pick<Window, "document" | "location" | "navigator" | "paperclip" | "addEventListener" | "removeEventListener">>;

export const discoveryPath = "/_paperclip-discovery";
export const tunnelPath = "/_paperclip-tunnel";
export const executePath = "/api/v1/execute";
/** On a page's own origin, the agent's routes lie under this prefix. */
export const routePrefix = "/_paperclip";
export const defaultUrl = "http://127.0.0.1:22547";

export const isLoopback = (hostname: string) => /^(.+\.)?localhost\.?$|^127(\.\d+){3}$|^\[::1\]$/.test(hostname);

/** A route's path, pinned to a service if one is named. */
export const servicePath = (service: string | undefined, route: string) => (service ? `/s/${encodeURIComponent(service)}${route}` : route);

/** Maps a reserved path on the page's own origin to the agent's route. Other paths give undefined. */
export function reservedRoute(path: string): string | undefined {
  if (path.startsWith(`${routePrefix}/`)) return path.slice(routePrefix.length);
  return path.split("?")[0] === discoveryPath ? path : undefined;
}

/** One HTTP request to the agent. */
export interface Call {
  method: string;
  path: string;
  headers: [string, string][];
  body?: Uint8Array<ArrayBuffer>;
  signal?: AbortSignal;
}

/** Sends a call once. It rejects with the signal's reason or a PaperclipError. */
export type Send = (call: Call) => Promise<Response>;

/** A connection to the agent that has passed a probe. */
export interface Transport {
  way: Way;
  send: Send;
}

/** Sends calls as plain HTTP requests. `locate` gives the URL of a route. */
export function httpSender(fetcher: typeof fetch, locate: (path: string) => string): Send {
  return async ({ path, ...init }) => {
    try {
      return await fetcher(locate(path), { ...init, cache: "no-store" });
    } catch (failure) {
      init.signal?.throwIfAborted();
      // Node tells a refused connection from a broken one. A browser does not.
      const refused = (failure as { cause?: { code?: string } }).cause?.code === "ECONNREFUSED";
      throw refused || init.method === "GET" ? agentDown() : interrupted("The connection to the agent broke.");
    }
  };
}

/** Waits for `promise`, or until `signal` aborts. */
export function abortable<T>(promise: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return promise;
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason as Error);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    promise.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}
