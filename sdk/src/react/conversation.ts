import type { Client } from "../client.js";
import { type PaperclipError, toError } from "../errors.js";
import { qualifiedModel } from "../replies.js";
import type { Answerer, CallOptions, Ending, ModelOptions, Usage } from "../types.js";
import { RunStore } from "./store.js";

export interface ChatMessage extends Partial<Answerer> {
  /** Unique in the conversation: use it as the key. */
  id: number;
  role: "user" | "assistant";
  content: string;
  /** What the model thought before it answered. It is not sent back. */
  reasoning?: string;
  /** How a reply ended. It is absent while the reply streams. */
  ending?: Ending;
  /** Set on a user's message whose call failed before any of the answer came. It is left out of later calls. */
  failed?: boolean;
  usage?: Usage;
}

export interface ConversationState {
  /** A message keeps its identity until it changes, so rows in `memo` render once. */
  messages: ChatMessage[];
  /** Whether a reply is awaited or streaming. */
  loading: boolean;
  error: PaperclipError | null;
  /** The model that answered last. */
  model: string | undefined;
}

export type Settings = ModelOptions & Omit<CallOptions, "signal">;
export type History = Omit<ChatMessage, "id">[];

/**
 * The milliseconds for which tokens are gathered into one render: a frame's time, or one for each 1,000 characters so far.
 * The browser lays out the whole reply at each render, so at a fixed rate the cost would grow with the square of its length.
 */
const renderDelay = ({ content, reasoning = "" }: ChatMessage) => Math.max(16, (content.length + reasoning.length) / 1000);

/** The messages that a model gets: all but the failed ones and the empty replies. */
export function promptOf(history: History): Pick<ChatMessage, "role" | "content">[] {
  return history.filter(({ role, content, failed }) => (role === "user" ? !failed : content)).map(({ role, content }) => ({ role, content }));
}

/** Marks every user message since the last answer. Any of them may be the one that the model refuses. */
function markUnanswered(history: ChatMessage[]): ChatMessage[] {
  const answered = history.findLastIndex(({ role, content }) => role === "assistant" && content);
  return history.map((message, at) => (at > answered && message.role === "user" && !message.failed ? { ...message, failed: true } : message));
}

export class Conversation extends RunStore<ConversationState> {
  /** The model that the running call asked for, if it named one. */
  awaitedModel: string | undefined;
  #nextId: number;
  /** The model that answered when none was named, and the `service` option at that time. Later messages go to it. */
  #sticky: { answerer: Answerer; pinned: string | undefined } | undefined;

  constructor(history: History = []) {
    super({ messages: history.map((message, id) => ({ ...message, id })), loading: false, error: null, model: undefined });
    this.#nextId = history.length;
  }

  readonly reset = (): void => {
    this.stop();
    this.#sticky = undefined;
    this.update({ messages: [], error: null, model: undefined });
  };

  send(client: Client, text: string, settings: Settings): Promise<ChatMessage | null> {
    return this.run(text, (signal) => this.#answer(client, [...this.state.messages, { id: this.#nextId++, role: "user", content: text }], settings, signal));
  }

  retry(client: Client, settings: Settings): Promise<ChatMessage | null> {
    return this.run(null, async (signal) => {
      const { messages } = this.state;
      const at = messages.findLastIndex(({ role }) => role === "user");
      const last = messages[at];
      if (!last) return null;
      const { failed, ...question } = last;
      return this.#answer(client, [...messages.slice(0, at), question], settings, signal);
    });
  }

  /** Streams the reply to `history`, which ends in a user's message. */
  async #answer(client: Client, history: ChatMessage[], { service, timeout, wait, ...settings }: Settings, signal: AbortSignal): Promise<ChatMessage | null> {
    const reply: ChatMessage = { id: this.#nextId++, role: "assistant", content: "" };
    const requested = settings.model || (this.#sticky && this.#sticky.pinned === service ? qualifiedModel(this.#sticky.answerer) : undefined);
    let timer: ReturnType<typeof setTimeout> | undefined;
    const show = (error: PaperclipError | null = null) => {
      clearTimeout(timer);
      timer = undefined;
      this.awaitedModel = reply.ending ? undefined : requested;
      const messages = error && !reply.content ? markUnanswered(history) : [...history];
      if (!error || reply.content || reply.reasoning) messages.push({ ...reply });
      this.update({ messages, loading: !reply.ending, error, model: reply.service ? reply.model || undefined : this.state.model });
    };
    // Update synchronously, so that a following send or reset sees the final state.
    signal.addEventListener("abort", () => {
      if (reply.ending === "error") return;
      reply.ending ??= "stopped";
      show();
    });
    show();

    try {
      for await (const chunk of client.chat({ ...settings, model: requested, messages: promptOf(history) }, { service, timeout, wait, signal })) {
        if (signal.aborted) return null;
        reply.service = chunk.service;
        reply.model = chunk.model;
        if (!settings.model) this.#sticky = { answerer: chunk, pinned: service };
        reply.content += chunk.delta;
        if (chunk.reasoning) reply.reasoning = (reply.reasoning ?? "") + chunk.reasoning;
        if (chunk.finish_reason) Object.assign(reply, { ending: chunk.finish_reason, usage: chunk.usage });
        else timer ??= setTimeout(show, renderDelay(reply));
      }
      if (!signal.aborted) show();
      return reply;
    } catch (failure) {
      if (signal.aborted) return null;
      const error = toError(failure);
      reply.ending = "error";
      // Once the user has seen that the model is gone, the next message may go to another. Its reply names that model.
      if (error.code === "MODEL_NOT_READY" || error.code === "UPSTREAM_UNAVAILABLE") this.#sticky = undefined;
      show(error);
      return null;
    }
  }
}
