// The content script only passes messages on. The worker alone decides what a page may do.
import type { Bytes } from "../../sdk/src/tunnel/frames.js";
import { channelEvent, linkToWorker, switched, type Ticket, toExtension, toPage } from "./link.js";

/** The frame is removed after this many milliseconds even if it has not reached the worker. */
const frameTimeout = 10_000;

/** In these pages the frame cannot reach the worker. Trying would report a blocked load, or keep the page out of the back/forward cache. */
const frameIsBlocked = crossOriginIsolated || chrome.extension.inIncognitoContext;

/** Sends one end of a new channel to the worker, through a hidden frame. Returns the other end, and the element to remove afterwards. */
function openChannel({ ticket }: Ticket): { port: MessagePort; host: Element } {
  const { port1, port2 } = new MessageChannel();
  const [host, frame] = [document.createElement("div"), document.createElement("iframe")];
  frame.src = chrome.runtime.getURL("frame.html");
  frame.addEventListener("load", () => frame.contentWindow?.postMessage(ticket, `chrome-extension://${chrome.runtime.id}`, [port2]), { once: true });
  // A closed shadow root keeps the frame from the page's scripts and out of `window.frames`. In the head, it is not drawn.
  host.attachShadow({ mode: "closed" }).append(frame);
  document.head?.append(host);
  setTimeout(() => host.remove(), frameTimeout);
  return { port: port1, host };
}

let opening: ReturnType<typeof openChannel> | undefined;

const post = linkToWorker<Bytes | Ticket | typeof switched>((message) => {
  if (message === switched) {
    opening?.host.remove();
    dispatchEvent(new MessageEvent(channelEvent, { ports: opening && [opening.port] }));
    post(switched);
  } else if ("ticket" in message) {
    if (!frameIsBlocked) opening = openChannel(message);
  } else {
    dispatchEvent(new CustomEvent(toPage, { detail: message }));
  }
});

addEventListener(toExtension, (event) => {
  // A site that is allowed a second time gets a second copy of this script, which must not send the message too.
  event.stopImmediatePropagation();
  post((event as CustomEvent<Bytes>).detail);
});
