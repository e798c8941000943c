// The tunnel's wire format. bridge/tunnel in the agent is the other end.

export const Kind = { open: 1, head: 2, data: 3, end: 4, cancel: 5, credit: 6 } as const;
export type Kind = (typeof Kind)[keyof typeof Kind];

export const maxPayload = 64 << 10;
/** The credit that each side starts with, and the most that it may hold. */
export const initialWindow = 64 << 10;
export const maxWindow = 1 << 20;

const headerSize = 9;
/** Frames are gathered into a message up to about this size; the agent takes 1 MiB. */
const batchSize = 512 << 10;

export type Bytes = Uint8Array<ArrayBuffer>;

export interface Frame {
  kind: Kind;
  id: number;
  payload: Bytes;
}

export interface RequestHead {
  method: string;
  path: string;
  headers: [string, string][];
  length: number;
}

export const noBytes: Bytes = new Uint8Array();
const encoder = new TextEncoder();
const decoder = new TextDecoder();
const view = (bytes: Bytes) => new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);

export const encodeJson = (value: unknown): Bytes => encoder.encode(JSON.stringify(value));
export const decodeJson = (payload: Bytes): unknown => JSON.parse(decoder.decode(payload));
export const decodeCredit = (payload: Bytes): number => view(payload).getUint32(0);

export function encodeCredit(bytes: number): Bytes {
  const payload = new Uint8Array(4);
  view(payload).setUint32(0, bytes);
  return payload;
}

/** The frames of a message; their payloads point into it. It throws if any is malformed. */
export function decode(message: Bytes): Frame[] {
  const frames: Frame[] = [];
  const fields = view(message);
  for (let at = 0; at < message.length; ) {
    const [kind, id, size] = [fields.getUint8(at), fields.getUint32(at + 1), fields.getUint32(at + 5)];
    at += headerSize + size;
    if (kind < Kind.open || kind > Kind.credit || size > maxPayload || at > message.length || (kind === Kind.credit && size !== 4)) {
      throw new RangeError("malformed tunnel frame");
    }
    frames.push({ kind: kind as Kind, id, payload: message.subarray(at - size, at) });
  }
  return frames;
}

/** Batches frames into one message, because a message costs far more than a frame. */
export class FrameBatcher {
  readonly #post: (message: Bytes) => void;
  readonly #schedule: (flush: () => void) => void;
  #frames: Frame[] = [];
  #size = 0;

  /** By default, a batch is posted at the end of the current task. */
  constructor(post: (message: Bytes) => void, schedule = (flush: () => void) => queueMicrotask(flush)) {
    this.#post = post;
    this.#schedule = schedule;
  }

  add(kind: Kind, id: number, payload: Bytes = noBytes): void {
    if (this.#size >= batchSize) this.flush();
    this.#frames.push({ kind, id, payload });
    if (this.#frames.length === 1) this.#schedule(() => this.flush());
    this.#size += headerSize + payload.length;
  }

  /** Posts a whole message in its own buffer, after the waiting frames, with `id` in place of each frame's. */
  forward(message: Bytes, id: number): void {
    this.flush();
    const fields = view(message);
    for (let at = 0; at < message.length; at += headerSize + fields.getUint32(at + 5)) fields.setUint32(at + 1, id);
    this.#post(message);
  }

  flush(): void {
    if (this.#size === 0) return;
    const message = new Uint8Array(this.#size);
    const fields = view(message);
    let at = 0;
    for (const { kind, id, payload } of this.#frames) {
      fields.setUint8(at, kind);
      fields.setUint32(at + 1, id);
      fields.setUint32(at + 5, payload.length);
      message.set(payload, at + headerSize);
      at += headerSize + payload.length;
    }
    this.clear();
    this.#post(message);
  }

  clear(): void {
    this.#frames = [];
    this.#size = 0;
  }
}
