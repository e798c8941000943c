import { runAgent, type RunnableTool, type TurnLine } from "./agent.js";
import type { Connect } from "./connector.js";
import { streamWithDeadline, withDeadline } from "./deadline.js";
import { encodeAction, encodePayload, encodeText } from "./encode.js";
import { toError, toResponse } from "./errors.js";
import { ensureOk, readActionData, readJson, readTurn } from "./replies.js";
import { findService, isUrl } from "./readiness.js";
import { addServiceTools } from "./service-tools.js";
import { abortable, type Call, discoveryPath, executePath, reservedRoute, servicePath } from "./transport.js";
import type { AgentRequest, AgentStep, CallOptions, ChatChunk, ChatRequest, Payload, Registry, Service, Snapshot } from "./types.js";
import { Watch } from "./watch.js";

/** A client of the agent. No method ever sends a call twice, and none needs `this`. */
export interface Client {
  /**
   * `fetch` for the agent's routes. Only the URL's path and query count, so it can be handed to the
   * OpenAI and Anthropic SDKs as it is. It throws on abort; any other failure is an error response.
   */
  fetch: (input: string | URL | Request, init?: RequestInit) => Promise<Response>;
  /** Lists the current services. */
  services: (options?: Pick<CallOptions, "signal" | "timeout">) => Promise<Service[]>;
  /** Calls `fn` with the first snapshot and at every change, across restarts of the agent. Returns a function that unsubscribes. */
  watch: (fn: (snapshot: Snapshot) => void) => () => void;
  /** The latest snapshot that watchers received. */
  snapshot: () => Snapshot;
  /** Runs a Paperclip action, and resolves to its `data`. */
  execute: <Data = Record<string, unknown>>(action: string, payload?: Payload, options?: CallOptions) => Promise<Data>;
  /** Streams a model's reply. The call starts when the loop does, and leaving the loop cancels it. */
  chat: (request: ChatRequest, options?: CallOptions) => AsyncGenerator<ChatChunk, void>;
  /** Lets a model use the page's tools and services' actions until it has an answer. */
  agent: (request: AgentRequest, options?: CallOptions) => AsyncGenerator<AgentStep, void>;
}

export function createClientWith(connect: Connect): Client {
  const watch = new Watch(connect);

  async function send(call: Call): Promise<Response> {
    call.signal?.throwIfAborted();
    const transport = await abortable(connect(true), call.signal);
    if (watch.snapshot.status === "unreachable") watch.retry();
    return transport.send(call);
  }

  async function list(signal: AbortSignal | undefined): Promise<Service[]> {
    const response = await ensureOk(await send({ method: "GET", path: discoveryPath, headers: [], signal }));
    return (await readJson<Registry>(response)).services;
  }

  async function post(route: string, json: string, { service, wait }: CallOptions, signal: AbortSignal | undefined): Promise<Response> {
    const body = encodeText(json);
    const name = service && isUrl(service) ? findService(await list(signal), service).name : service;
    const headers: Call["headers"] = [["content-type", "application/json"]];
    if (wait !== undefined) headers.push(["x-paperclip-wait", String(Math.ceil(wait))]);
    return ensureOk(await send({ method: "POST", path: servicePath(name, route), headers, body, signal }));
  }

  async function* turn<T>(route: string, request: object, options: CallOptions, signal: AbortSignal | undefined) {
    yield* readTurn<T>(await post(route, JSON.stringify(request), options, signal));
  }

  function execute<Data>(action: string, payload: Payload = {}, options: CallOptions = {}): Promise<Data> {
    return withDeadline(options, async (signal) => readActionData<Data>(await post(executePath, encodeAction(action, encodePayload(payload)), options, signal)));
  }

  async function* agent({ tools: own = {}, services = [], ...request }: AgentRequest, options: CallOptions, signal = new AbortController().signal) {
    const tools = new Map<string, RunnableTool>(Object.entries(own));
    const listed = services.length > 0 ? await list(signal) : [];
    for (const service of new Set(services.map((name) => findService(listed, name)))) await addServiceTools(tools, service, execute, signal);
    yield* runAgent((body) => turn<TurnLine>("/v1/agent", body, options, signal), { ...request, tools }, signal);
  }

  return {
    async fetch(input, init) {
      const request = new Request(input instanceof Request ? input : new URL(input, "http://localhost"), init);
      const { method, signal } = request;
      const { pathname, search } = new URL(request.url);
      const path = reservedRoute(pathname + search) ?? pathname + search;
      const body = method === "GET" || method === "HEAD" ? undefined : new Uint8Array(await request.arrayBuffer());
      try {
        // A Request's own signal stops following the caller's once the Request is collected.
        return await send({ method, path, headers: [...request.headers], body, signal: init?.signal ?? (input instanceof Request ? input.signal : undefined) });
      } catch (error) {
        signal.throwIfAborted();
        return toResponse(toError(error), path);
      }
    },
    services: (options = {}) => withDeadline(options, list),
    watch: (fn) => watch.subscribe(fn),
    snapshot: () => watch.snapshot,
    execute,
    chat: (request, options = {}) => streamWithDeadline(options, (signal) => turn<ChatChunk>("/v1/chat", request, options, signal)),
    agent: (request, options = {}) => streamWithDeadline(options, (signal) => agent(request, options, signal)),
  };
}
