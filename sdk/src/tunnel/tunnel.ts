import { headTooLarge, PaperclipError } from "../errors.js";
import type { Call } from "../transport.js";
import { type Bytes, decode, decodeCredit, decodeJson, encodeCredit, encodeJson, initialWindow, type Frame, maxWindow, Kind, maxPayload, noBytes, type RequestHead, FrameBatcher } from "./frames.js";

/** The client end of a tunnel: it multiplexes HTTP exchanges over an ordered message channel. */
export class Tunnel {
  readonly #batcher: FrameBatcher;
  readonly #exchanges = new Map<number, Exchange>();
  #lastId = 0;

  constructor(post: (message: Bytes) => void) {
    this.#batcher = new FrameBatcher(post);
  }

  readonly send = (call: Call): Promise<Response> =>
    new Promise((resolve, reject) => {
      call.signal?.throwIfAborted();
      const { method, path, headers, body = noBytes } = call;
      const head = encodeJson({ method, path, headers, length: body.length } satisfies RequestHead);
      if (head.length > maxPayload) throw headTooLarge();
      this.#lastId++;
      const id = this.#lastId;
      const sendFrame = (kind: Kind, payload?: Bytes) => this.#batcher.add(kind, id, payload);
      const exchange = new Exchange(call, { sendFrame, resolve, reject, remove: () => this.#exchanges.delete(id) });
      this.#exchanges.set(id, exchange);
      sendFrame(Kind.open, head);
      exchange.upload(initialWindow);
    });

  receive(message: Bytes): void {
    for (const frame of decode(message)) this.#exchanges.get(frame.id)?.receive(frame);
  }

  /** Fails every open exchange, after the channel has broken. The tunnel can then be used over a new one. */
  fail(error: PaperclipError): void {
    this.#batcher.clear();
    for (const exchange of this.#exchanges.values()) exchange.close(error);
  }
}

interface ExchangeHooks {
  sendFrame: (kind: Kind, payload?: Bytes) => void;
  resolve: (response: Response) => void;
  reject: (reason: unknown) => void;
  remove: () => void;
}

const nullBodyStatuses = [204, 205, 304];

class Exchange {
  readonly #call: Call;
  readonly #hooks: ExchangeHooks;
  #unsent: Bytes;
  /** Reply data that the page has not read, and the credit that the agent still holds. */
  #unread: Bytes[] = [];
  #credit = initialWindow;
  #window = initialWindow;
  /** Set once the exchange is over. The reader sees it after the buffered data. */
  #ending: { error?: unknown } | undefined;
  #wakeReader: (() => void) | undefined;

  constructor(call: Call, hooks: ExchangeHooks) {
    this.#call = call;
    this.#hooks = hooks;
    this.#unsent = call.body ?? noBytes;
    call.signal?.addEventListener("abort", this.#abort);
  }

  upload(credit: number): void {
    while (this.#unsent.length > 0 && credit > 0) {
      const chunk = this.#unsent.subarray(0, Math.min(credit, maxPayload));
      this.#unsent = this.#unsent.subarray(chunk.length);
      credit -= chunk.length;
      this.#hooks.sendFrame(Kind.data, chunk);
      if (this.#unsent.length === 0) this.#hooks.sendFrame(Kind.end);
    }
  }

  receive({ kind, payload }: Frame): void {
    if (kind === Kind.credit) {
      this.upload(decodeCredit(payload));
    } else if (kind === Kind.head) {
      const head = decodeJson(payload) as { status: number; headers: [string, string][] };
      // A high-water mark of 0 means that credit is granted only for data that the page has read.
      const body = nullBodyStatuses.includes(head.status) ? null : new ReadableStream({ pull: this.#pull, cancel: this.#abort }, { highWaterMark: 0 });
      this.#hooks.resolve(new Response(body, head));
    } else if (kind === Kind.data) {
      this.#credit -= payload.length;
      this.#unread.push(payload);
      this.#wakeReader?.();
    } else if (kind === Kind.end) {
      this.close();
    } else if (kind === Kind.cancel) {
      const { code, message } = decodeJson(payload) as PaperclipError;
      this.close(new PaperclipError(code, message));
    }
  }

  close(error?: unknown): void {
    this.#ending ??= { error };
    this.#call.signal?.removeEventListener("abort", this.#abort);
    this.#hooks.remove();
    this.#hooks.reject(error); // no effect once the response has resolved
    this.#wakeReader?.();
  }

  readonly #abort = (): void => {
    if (!this.#ending) this.#hooks.sendFrame(Kind.cancel);
    this.#unread = [];
    this.close(this.#call.signal?.reason);
  };

  readonly #pull = async (stream: ReadableStreamDefaultController<Bytes>): Promise<void> => {
    while (this.#unread.length === 0 && !this.#ending) await new Promise<void>((wake) => (this.#wakeReader = wake));
    this.#call.signal?.throwIfAborted();
    const chunks = this.#unread.splice(0);
    for (const chunk of chunks) stream.enqueue(chunk);
    if (!this.#ending) {
      // A short reply never needs credit; a long one gets it in large steps.
      if (this.#credit > this.#window / 2) return;
      this.#hooks.sendFrame(Kind.credit, encodeCredit(maxWindow - this.#credit));
      this.#credit = this.#window = maxWindow;
    } else if (chunks.length === 0) {
      if (this.#ending.error === undefined) stream.close();
      else stream.error(this.#ending.error);
    }
  };
}
