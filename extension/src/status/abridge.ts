// Long code is shown without its middle, since it is generated and laid out again at each key.
import type { ChatCall } from "./snippets.js";

const shownAtEachEnd = 2000;
/** Code of this length or more is abridged. */
const maxLength = 3 * shownAtEachEnd;

/** The start and the end of long code, or nothing if it is short enough to show whole. No emoji is cut in half. */
export function abridge(code: string): [start: string, end: string] | undefined {
  if (code.length < maxLength) return undefined;
  return [code.slice(0, shownAtEachEnd).replace(/\p{Surrogate}$/u, ""), code.slice(-shownAtEachEnd).replace(/^\p{Surrogate}/u, "")];
}

/** The call without the messages that `abridge` would hide. Its code looks the same when abridged, and costs no more in a long chat. */
export function previewOf({ model, messages }: ChatCall): ChatCall {
  const countToFill = (from: ChatCall["messages"]) => {
    let length = 0;
    return from.findIndex(({ content }) => (length += content.length) >= maxLength / 2) + 1 || from.length;
  };
  const [first, last] = [countToFill(messages), countToFill(messages.toReversed())];
  return { model, messages: first + last < messages.length ? [...messages.slice(0, first), ...messages.slice(-last)] : messages };
}
