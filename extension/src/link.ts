// How a page, the content script and the popup reach the worker: over a runtime port.
//
// Chrome copies a runtime port's messages through the browser process, at about four times the cost of a MessagePort.
// So a page that moves megabytes gets a MessageChannel to the worker. Only a frame of the extension's can carry one there:
//
//  1. The worker sends a `Ticket` on the runtime port, whose origin the browser has told it.
//  2. The content script gives the ticket and one end of a channel to the frame, which passes both to the worker.
//  3. Each side sends `switched` on the runtime port, and all later messages on the channel. The other side starts
//     to read the channel only then, which keeps the messages in order.
//
// The runtime port stays open, since its end is how each side learns that the other has gone. Where the frame
// cannot load, it goes on carrying everything.
import { type ErrorCode, interrupted } from "../../sdk/src/errors.js";
import type { Bytes } from "../../sdk/src/tunnel/frames.js";

/** Events on `window` between a page and its content script. Unlike `postMessage`, they do not reach the page's own message listeners. */
export const toExtension = "paperclip:to-extension";
export const toPage = "paperclip:to-page";
/** A MessageEvent that hands the page its end of the channel. */
export const channelEvent = "paperclip:channel";

/** A random name, good for one use, by which the worker tells which page a channel belongs to. */
export interface Ticket {
  ticket: string;
}

export const switched = "switched";

/** Why all open exchanges have failed. A plain object, as it crosses into the page's world. */
export interface LinkError {
  code: ErrorCode;
  message: string;
}

/** Carries messages to the worker, over a port that is opened when needed: an idle worker should stop. */
export function linkToWorker<Message = Bytes>(receive: (message: Message | LinkError) => void): (message: Message) => void {
  let port: chrome.runtime.Port | undefined;

  function drop(why: string): void {
    port?.disconnect();
    port = undefined;
    const { code, message } = interrupted(why);
    receive({ code, message });
  }

  function open(): chrome.runtime.Port {
    const opened = chrome.runtime.connect();
    opened.onMessage.addListener(receive);
    opened.onDisconnect.addListener(() => {
      void chrome.runtime.lastError; // reading it keeps it out of the page's console
      if (port === opened) drop("The browser stopped the extension's worker.");
    });
    return opened;
  }

  // The port of a page in the back/forward cache is closed, and the page is never told.
  for (const event of ["pagehide", "pageshow"] as const) {
    addEventListener(event, ({ persisted }) => {
      if (persisted && port) drop("The user left the page.");
    });
  }

  return (message) => {
    if (!chrome.runtime?.id) {
      receive({ code: "AGENT_UNREACHABLE", message: "The Discoverer extension was updated or turned off. Reload this page." });
      return;
    }
    try {
      port ??= open();
      port.postMessage(message);
    } catch {
      drop("The browser stopped the extension's worker.");
    }
  };
}
