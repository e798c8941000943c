import { createClientWith } from "../src/client.js";
import { agentDown } from "../src/errors.js";
import type { Call } from "../src/transport.js";
import type { Service } from "../src/types.js";

/** One call that the fake agent has received. The test writes its reply. */
export class FakeCall {
  readonly path: string;
  readonly headers: Headers;
  readonly text: string;
  readonly body: Record<string, unknown>;
  readonly reply: Promise<Response>;
  cancelled = false;
  #stream!: ReadableStreamDefaultController<Uint8Array>;
  #head!: (init: ResponseInit) => void;

  constructor({ path, headers, body, signal }: Call) {
    this.path = path;
    this.headers = new Headers(headers);
    this.text = new TextDecoder().decode(body);
    this.body = JSON.parse(this.text || "{}") as Record<string, unknown>;
    const stream = new ReadableStream<Uint8Array>({ start: (controller) => (this.#stream = controller), cancel: () => void (this.cancelled = true) });
    this.reply = new Promise((resolve, reject) => {
      this.#head = (init) => resolve(new Response(stream, init));
      signal?.addEventListener("abort", () => {
        this.cancelled = true;
        this.#stream.error(signal.reason);
        reject(signal.reason as Error);
      });
    });
  }

  write(data: string | Uint8Array, init: ResponseInit = { headers: { "x-paperclip-service": "ollama", "x-paperclip-model": "tiny" } }): this {
    this.#head(init);
    if (!this.cancelled) this.#stream.enqueue(typeof data === "string" ? new TextEncoder().encode(data) : data);
    return this;
  }

  lines(...lines: object[]): this {
    return this.write(lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
  }

  say(...tokens: string[]): this {
    return this.lines(...tokens.map((delta) => ({ delta, finish_reason: null })));
  }

  finish(): void {
    this.lines({ delta: "", finish_reason: "stop" }).end();
  }

  json(body: object, init: ResponseInit = {}): void {
    this.write(JSON.stringify(body), init).end();
  }

  succeed(data: object): void {
    this.json({ id: "1", status: "success", data, error: null });
  }

  end(): void {
    if (!this.cancelled) this.#stream.close();
  }
}

export const service = (name: string, more: Partial<Service> = {}): Service => ({
  name,
  kind: "paperclip",
  status: "healthy",
  detail: "",
  path: `/s/${name}`,
  actions: [],
  models: [],
  ...more,
});

/** The real client over a fake agent, for orders of events that a real agent cannot be made to produce. */
export function fakeAgent(services: Service[] = [], prompts: { action: string; service: string; model: string }[] = []) {
  const calls: FakeCall[] = [];
  const watches: FakeCall[] = [];
  const declared = () => services.flatMap(({ name, actions }) => actions.map((action) => ({ action: action.name, service: name })));
  const registry = () => ({ protocol: "paperclip-discovery", services, routes: [...declared(), ...prompts] });
  let down = false;
  const sendRegistry = (watch: FakeCall) => watch.write(`data: ${JSON.stringify(registry())}\n\n`);
  const send = (call: Call) => {
    if (down) return Promise.reject(agentDown());
    if (call.path === "/health") return Promise.resolve(new Response());
    const fake = new FakeCall(call);
    if (call.path !== "/_paperclip-discovery") calls.push(fake);
    else if (fake.headers.get("accept") === "text/event-stream") watches.push(sendRegistry(fake));
    else fake.json(registry());
    return fake.reply;
  };
  return {
    client: createClientWith(() => Promise.resolve({ way: "direct", send })),
    calls,
    watches,
    setDown(now: boolean) {
      down = now;
      for (const watch of watches.splice(0)) watch.end();
    },
    publish(now: Service[]) {
      services = now;
      watches.forEach(sendRegistry);
    },
    async call(number: number): Promise<FakeCall> {
      for (;;) {
        const fake = calls[number];
        if (fake) return fake;
        await new Promise(setImmediate);
      }
    },
  };
}

export async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}
