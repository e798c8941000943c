import { headTooLarge, interrupted, PaperclipError, toError } from "../../../sdk/src/errors.js";
import { discoveryPath } from "../../../sdk/src/transport.js";
import { type Bytes, decode, decodeCredit, decodeJson, encodeJson, initialWindow, type Frame, Kind, maxPayload, type RequestHead, FrameBatcher } from "../../../sdk/src/tunnel/frames.js";
import { type Grant, permissionsOf } from "../sites.js";
import { connectToAgent } from "./connect.js";

/** Chrome stops a worker after 30 s in which it has neither had an event nor used a WebSocket. */
const keepAliveInterval = 20_000;
/** The limit on one page's open exchanges, so that it cannot use up those of the shared connection. */
const maxPerPage = 1024;

/** What triggers a refresh of the badge: a page's call, or a change in the registry that it watches. */
export type Activity = "call" | "change";

export interface PageLink {
  /** As the browser reports it. Nothing that the page sends can change it. */
  origin: string;
  /** It may take over the message's buffer. */
  post: (message: Bytes) => void;
  onActivity?: (activity: Activity) => void;
}

interface Page extends PageLink {
  batcher: FrameBatcher;
  exchanges: Map<number, Exchange>;
  detached: boolean;
}

/** One relayed exchange: `pageId` is its id in the page's tunnel, and `id` in the agent's. */
interface Exchange {
  page: Page;
  pageId: number;
  id: number;
  /** The page's permissions when it was opened. */
  permissions: string[];
  watching: boolean;
  /** The page's remaining upload credit. It is enforced, so that a page cannot fill the worker's memory. */
  credit: number;
}

interface Policy {
  applied: Promise<void>;
  grantOf: (origin: string) => Grant | undefined;
}

/** Runs after the socket's messages that are already waiting, so that a burst crosses to its page as one. */
const afterBacklog = (flush: () => void) => void scheduler.postTask(flush, { priority: "background" });

const notAllowed = (origin: string) => new PaperclipError("FORBIDDEN", `${origin} may not use your AI services. Allow it in the Discoverer extension.`);
const revokedInMidCall = (origin: string) => new PaperclipError("FORBIDDEN", `${notAllowed(origin).message} This call had started, and may have run.`);

/** Multiplexes all pages' tunnels onto the one to the agent. It buffers nothing, since flow control is end to end. */
export class Relay {
  readonly #policy: Policy;
  readonly #exchanges = new Map<number, Exchange>();
  readonly #batcher = new FrameBatcher((message) => this.#socket?.send(message));
  #socket: WebSocket | undefined;
  #connecting: Promise<void> | undefined;
  #lastId = 0;

  constructor(policy: Policy) {
    this.#policy = policy;
  }

  /** `receive` rejects when the page breaks the wire format. */
  attach(link: PageLink): { receive: (message: Bytes) => Promise<void>; detach: () => void } {
    const post = (message: Bytes) => {
      if (!page.detached) link.post(message);
    };
    const page: Page = { ...link, batcher: new FrameBatcher(post, afterBacklog), exchanges: new Map(), detached: false };
    let queue = Promise.resolve();
    return {
      receive: (message) => {
        queue = queue.then(() => this.#fromPage(page, decode(message)));
        return queue;
      },
      detach: () => {
        page.detached = true;
        for (const exchange of page.exchanges.values()) this.#cancel(exchange);
      },
    };
  }

  /** Cuts off every exchange that was opened under a grant which the user has since taken back. A watch also ends when a grant is added, so that the page reconnects and sees more. */
  enforce(): void {
    for (const exchange of this.#exchanges.values()) {
      const grant = this.#policy.grantOf(exchange.page.origin);
      const permissions = grant ? permissionsOf(grant) : [];
      const lost = exchange.permissions.some((permission) => !permissions.includes(permission));
      if (!grant) this.#cancel(exchange, (exchange.watching ? notAllowed : revokedInMidCall)(exchange.page.origin));
      else if (lost) this.#cancel(exchange, interrupted("The user took back one of this page's grants."));
      else if (exchange.watching && permissions.length > exchange.permissions.length) this.#cancel(exchange, interrupted("This page's grants changed."));
    }
  }

  async #fromPage(page: Page, frames: Frame[]): Promise<void> {
    let failure: PaperclipError | undefined;
    if (frames.some(({ kind }) => kind === Kind.open)) {
      await this.#policy.applied;
      if (this.#policy.grantOf(page.origin)) await this.#connect().catch((error: unknown) => (failure = toError(error)));
    }
    if (page.detached) return;
    for (const frame of frames) {
      const exchange = page.exchanges.get(frame.id);
      if (frame.kind === Kind.head || (frame.kind === Kind.open && exchange)) throw new RangeError("unexpected tunnel frame");
      if (frame.kind === Kind.open) this.#open(page, frame, failure);
      else if (exchange && frame.kind === Kind.cancel) this.#cancel(exchange);
      else if (exchange) {
        if (frame.kind === Kind.data) exchange.credit -= frame.payload.length;
        if (exchange.credit < 0) throw new RangeError("tunnel data without credit");
        this.#batcher.add(frame.kind, exchange.id, frame.payload);
      }
    }
  }

  #open(page: Page, { id: pageId, payload }: Frame, failure: PaperclipError | undefined): void {
    const refuse = (error: PaperclipError) => sendFailure(page, pageId, error);
    const grant = this.#policy.grantOf(page.origin);
    if (!grant) return refuse(notAllowed(page.origin));
    page.onActivity?.(failure ? "change" : "call");
    if (failure) return refuse(failure);
    if (page.exchanges.size >= maxPerPage) return refuse(new PaperclipError("BUSY", `This page has ${maxPerPage} calls open. Wait for some to end.`));
    // Copy only the known fields. The agent matches JSON names case-insensitively, so a page could otherwise set "Origin".
    const { method, path, headers, length } = decodeJson(payload) as RequestHead;
    const head = encodeJson({ method, path, headers, length, origin: page.origin, keyed: grant.keyed, guarded: grant.guarded });
    if (head.length > maxPayload) return refuse(headTooLarge());
    this.#lastId++;
    const exchange = { page, pageId, id: this.#lastId, permissions: permissionsOf(grant), watching: path === discoveryPath, credit: initialWindow };
    this.#exchanges.set(exchange.id, exchange);
    page.exchanges.set(pageId, exchange);
    this.#batcher.add(Kind.open, exchange.id, head);
  }

  #fromAgent(message: Bytes): void {
    const frames = decode(message);
    const firstId = frames[0]?.id ?? 0;
    // A large message for one exchange is forwarded as it is, since batching would only copy it.
    const sole = message.length > maxPayload && frames.every(({ id }) => id === firstId) ? this.#exchanges.get(firstId) : undefined;
    for (const { kind, id, payload } of frames) {
      const exchange = this.#exchanges.get(id);
      if (!exchange) continue;
      if (!sole) exchange.page.batcher.add(kind, exchange.pageId, payload);
      if (kind === Kind.credit) exchange.credit += decodeCredit(payload);
      else if (kind === Kind.end || kind === Kind.cancel) this.#remove(exchange);
      else if (exchange.watching) exchange.page.onActivity?.("change");
    }
    sole?.page.batcher.forward(message, sole.pageId);
  }

  #cancel(exchange: Exchange, error?: PaperclipError): void {
    this.#remove(exchange);
    this.#batcher.add(Kind.cancel, exchange.id);
    if (error) sendFailure(exchange.page, exchange.pageId, error);
  }

  #remove({ page, pageId, id }: Exchange): void {
    this.#exchanges.delete(id);
    page.exchanges.delete(pageId);
  }

  async #connect(): Promise<void> {
    if (this.#socket) return;
    this.#connecting ??= connectToAgent()
      .then((socket) => this.#use(socket))
      .finally(() => (this.#connecting = undefined));
    await this.#connecting;
  }

  #use(socket: WebSocket): void {
    this.#socket = socket;
    const keepAlive = setInterval(() => {
      if (this.#exchanges.size > 0) socket.send("awake");
    }, keepAliveInterval);
    socket.onmessage = ({ data }: MessageEvent<ArrayBuffer>) => this.#fromAgent(new Uint8Array(data));
    socket.onclose = () => {
      clearInterval(keepAlive);
      this.#socket = undefined;
      for (const exchange of this.#exchanges.values()) this.#cancel(exchange, interrupted("The connection to the agent closed."));
    };
  }
}

function sendFailure(page: Page, id: number, { code, message }: PaperclipError): void {
  page.batcher.add(Kind.cancel, id, encodeJson({ code, message }));
}
