// Reading the agent's replies: whole JSON, and streams of JSON lines.
import { fromResponse, interrupted, PaperclipError } from "./errors.js";
import type { Answerer } from "./types.js";

/** A reply's text, piece by piece. Leaving the loop cancels the call. */
export async function* readText(response: Response): AsyncGenerator<string> {
  // `response.text()` would turn the body's own error into "Failed to fetch".
  const reader = response.body?.getReader();
  if (!reader) return;
  const decoder = new TextDecoder();
  try {
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) yield decoder.decode(chunk.value, { stream: true });
  } catch (failure) {
    throw failure instanceof PaperclipError ? failure : interrupted("The reply broke off.");
  } finally {
    reader.cancel().catch(() => undefined);
  }
}

function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (cause) {
    throw new PaperclipError("PROTOCOL_ERROR", "The reply is not JSON.", { cause });
  }
}

async function readAll(response: Response): Promise<string> {
  let text = "";
  for await (const chunk of readText(response)) text += chunk;
  return text;
}

export async function readJson<T>(response: Response): Promise<T> {
  return parse(await readAll(response)) as T;
}

/** Returns a 2xx response, and throws the error in any other. */
export async function ensureOk(response: Response): Promise<Response> {
  if (response.ok) return response;
  throw fromResponse(response, await readJson<object>(response).catch(() => null));
}

/** The `data` in an action's reply. It throws if the service reported a failure. */
export async function readActionData<Data>(response: Response, parseJson = parse): Promise<Data> {
  const { status, data, error } = parseJson(await readAll(response)) as { status: string; data: Data; error: string | null };
  if (status !== "success") throw fromResponse(response, { error });
  return data;
}

/** The `SERVICE/MODEL` name of a reply's model. A service with a stored key must be named explicitly. */
export const qualifiedModel = ({ service, model }: Answerer) => (model ? `${service}/${model}` : undefined);

export function answererOf({ headers }: Response): Answerer {
  // Names may be in any script, so the agent percent-encodes them.
  const nameIn = (header: string) => decodeURIComponent(headers.get(header) ?? "");
  return { service: nameIn("x-paperclip-service"), model: nameIn("x-paperclip-model") };
}

interface Line {
  finish_reason?: string | null;
  error?: Pick<PaperclipError, "code" | "message">;
}

/** Yields the JSON lines of a model's turn, each with its service and model. Throws if the stream ends before a finish reason. */
export async function* readTurn<T>(response: Response): AsyncGenerator<T & Answerer> {
  const { service, model } = answererOf(response);
  let partial = "";
  for await (const chunk of readText(response)) {
    const texts = chunk.split("\n");
    texts[0] = partial + texts[0];
    partial = texts.pop() ?? "";
    for (const text of texts) {
      if (!text) continue;
      const line = parse(text) as T & Line & Answerer;
      if (line.error) throw new PaperclipError(line.error.code, line.error.message);
      line.service = service;
      line.model = model;
      yield line;
      if (line.finish_reason) return;
    }
  }
  throw interrupted("The reply broke off.");
}
