import type { Bytes } from "../../../sdk/src/tunnel/frames.js";
import { switched, type Ticket } from "../link.js";

/**
 * A page is offered a channel once its port has carried this many bytes, so most pages never get the frame.
 * Loading the frame takes about 50 ms, which is what a channel saves on this much data.
 */
const offerThreshold = 4 << 20;

/** The worker's end of a link: a runtime port, and later perhaps a MessageChannel. link.ts describes the switch. */
export class Connection {
  readonly #port: chrome.runtime.Port;
  readonly #receive: (message: Bytes) => void;
  #bytesOnPort = 0;
  #ticket: string | undefined;
  #channel: MessagePort | undefined;

  constructor(port: chrome.runtime.Port, receive: (message: Bytes) => void) {
    this.#port = port;
    this.#receive = receive;
    port.onMessage.addListener((message: Bytes | typeof switched) => {
      if (message === switched) {
        this.#channel?.start();
      } else {
        receive(message);
        this.#count(message);
      }
    });
  }

  /** Takes over the message's buffer. */
  post(message: Bytes): void {
    if (this.#channel) {
      this.#channel.postMessage(message, [message.buffer]);
    } else {
      this.#count(message);
      this.#port.postMessage(message);
    }
  }

  /** Switches to `channel` if the ticket is this connection's, and unused. */
  redeem(ticket: unknown, channel: MessagePort): void {
    if (this.#ticket === undefined || ticket !== this.#ticket || this.#channel) return;
    this.#channel = channel;
    channel.addEventListener("message", ({ data }: MessageEvent<Bytes>) => this.#receive(data));
    this.#port.postMessage(switched);
  }

  close(): void {
    this.#channel?.close();
    this.#port.disconnect();
  }

  /** Counts a message on the runtime port, and offers a channel at the threshold. */
  #count({ length }: Bytes): void {
    this.#bytesOnPort += length;
    if (this.#bytesOnPort < offerThreshold || this.#ticket !== undefined) return;
    if (this.#port.sender?.origin === location.origin) return; // the popup has no content script to take the offer
    this.#ticket = crypto.randomUUID();
    this.#port.postMessage({ ticket: this.#ticket } satisfies Ticket);
  }
}
