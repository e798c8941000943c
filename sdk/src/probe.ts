// Checks whether the agent is what answers on a transport.
import { fromResponse } from "./errors.js";
import { readJson } from "./replies.js";
import { discoveryPath, type Send } from "./transport.js";
import type { Registry } from "./types.js";

/** Something else answers where the agent was looked for. */
export class NotTheAgent extends Error {
  /** False after a 5xx, which a proxy in front of the agent may also give. */
  readonly conclusive: boolean;

  constructor(status: number) {
    super();
    this.conclusive = status < 500;
  }
}

export class ProbeTimeout extends Error {}

/** Resolves if the agent answers. A dev server answers any path with 200, so check the body. */
export async function probe(send: Send, timeoutMs: number, cancel: AbortSignal): Promise<void> {
  const timeout = AbortSignal.timeout(timeoutMs);
  const signal = AbortSignal.any([timeout, cancel]);
  const response = await send({ method: "GET", path: discoveryPath, headers: [["accept", "application/json"]], signal }).catch((error: unknown) => {
    throw timeout.aborted ? new ProbeTimeout() : error;
  });
  const body = await readJson<Partial<Registry> & { message?: string }>(response).catch(() => null);
  if (body?.protocol === "paperclip-discovery") return;
  throw response.headers.has("x-paperclip-error") ? fromResponse(response, body) : new NotTheAgent(response.status);
}
