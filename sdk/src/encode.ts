// Encoding the bodies of requests.
import { messageOf, PaperclipError } from "./errors.js";
import type { JsonText, Payload } from "./types.js";

export function encodePayload(payload: Payload): JsonText {
  if (typeof payload !== "string") return JSON.stringify(payload) as JsonText;
  try {
    // The text goes into the envelope as it is, so it must be exactly one value.
    if (JSON.parse(payload) instanceof Object) return payload;
  } catch (cause) {
    throw new PaperclipError("INVALID_INPUT", `A payload that is a string must be a JSON object: ${messageOf(cause)}`, { cause });
  }
  throw new PaperclipError("INVALID_INPUT", "A payload that is a string must be a JSON object.");
}

/** The body of a call to an action. `payload` is JSON, and goes in as it is. */
export const encodeAction = (action: string, payload: string) => `{"action":${JSON.stringify(action)},"payload":${payload}}`;

const sliceLength = 64 << 10;

/** Gives the same bytes as `TextEncoder.encode`, which copies a whole text several times: in Chromium, 85 ms for 30 MB against 20. */
export function encodeText(text: string): Uint8Array<ArrayBuffer> {
  const encoder = new TextEncoder();
  // This is the most that UTF-8 can need. Pages that are never written take no memory.
  const bytes = new Uint8Array(3 * text.length);
  let length = 0;
  for (let start = 0; start < text.length; ) {
    let end = start + sliceLength;
    if ((text.codePointAt(end - 1) ?? 0) > 0xffff) end++; // keeps a surrogate pair together
    length += encoder.encodeInto(text.slice(start, end), bytes.subarray(length)).written;
    start = end;
  }
  return bytes.subarray(0, length);
}
