import * as React from "react";
import { memo, type ReactNode, StrictMode, useEffect, useRef, useState, version } from "react";
import { flushSync } from "react-dom";
import { createRoot, hydrateRoot } from "react-dom/client";
import { renderToString } from "react-dom/server";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Action, type ChatMessage, PaperclipProvider, useAction, useAgent, useChat, usePaperclip, useServices } from "../src/react/index.js";
import { service, fakeAgent } from "./fake-agent.js";

type Agent = ReturnType<typeof fakeAgent>;

const strictly = (agent: Agent, children: ReactNode) => (
  <StrictMode>
    <PaperclipProvider client={agent.client}>{children}</PaperclipProvider>
  </StrictMode>
);

/** Renders a hook under StrictMode. `now` gives what it returned last. */
function mount<T>(agent: Agent, useHook: () => T, view: (value: T) => ReactNode = () => null) {
  const rendered: T[] = [];
  function Probe() {
    const value = useHook();
    useEffect(() => void rendered.push(value));
    return view(value);
  }
  const root = createRoot(document.createElement("div"));
  flushSync(() => root.render(strictly(agent, <Probe />)));
  onTestFinished(() => root.unmount());
  return { now: () => rendered.at(-1) as T, rendered, unmount: () => root.unmount() };
}

const texts = ({ messages }: { messages: ChatMessage[] }) => messages.map(({ content }) => content);

test("runs on the React that was asked for", () => expect(version.split(".")[0]).toBe(process.env.REACT));

test("server rendering, then hydration: no mismatch, one subscription, one generation", async () => {
  const agent = fakeAgent([service("a")]);
  function App() {
    const { services } = useServices();
    const { status, hint } = usePaperclip();
    const { messages, send } = useChat({ initialMessages: [{ role: "user", content: "earlier" }] });
    useAgent({ tools: {} });
    useEffect(() => void send("hi"), [send]);
    return <p>{[status, hint, services.length, ...texts({ messages })].join("|")}</p>;
  }
  const complaints = vi.spyOn(console, "error");
  const container = document.createElement("div");
  container.innerHTML = renderToString(strictly(agent, <App />));
  expect(container.textContent).toBe("connecting|Looking for the discoverer agent…|0|earlier");
  expect(agent.watches).toEqual([]);

  const root = hydrateRoot(container, strictly(agent, <App />), { onRecoverableError: console.error });
  (await agent.call(0)).say("Hello").finish();
  await expect.poll(() => container.textContent).toBe("ready||1|earlier|hi|Hello");
  expect([agent.watches.length, agent.calls.length, complaints.mock.calls]).toEqual([1, 1, []]);
  root.unmount();
  await expect.poll(() => agent.watches[0]?.cancelled).toBe(true);
});

test("a chat is not ready while its default model's server is down, though another is up", async () => {
  const having = (name: string, status: "stopped" | "healthy") => service(name, { kind: "ollama", status, models: [{ name: `of-${name}`, type: "chat", loaded: false }] });
  const agent = fakeAgent([having("first", "stopped"), having("second", "healthy")], [{ action: "chat", service: "first", model: "of-first" }]);
  const { now } = mount(agent, () => [useChat(), useChat({ model: "of-second" })].map(({ status, hint }) => `${status} ${hint}`));
  await expect.poll(now).toEqual(["no-service first has stopped.", "ready "]);
});

test("a chat is not ready while the only healthy service has no models", async () => {
  const agent = fakeAgent([service("stats")]);
  const { now } = mount(agent, () => [useChat(), useAgent({ tools: {} }), usePaperclip()].map(({ status, hint }) => `${status} ${hint}`));
  const none = expect.stringContaining("no-service No model server is running") as string;
  await expect.poll(now).toEqual([none, none, "ready "]);
  agent.publish([service("stats"), service("ollama", { kind: "ollama", status: "stopped" })]);
  await expect.poll(now).toEqual(["no-service ollama has stopped.", "no-service ollama has stopped.", "ready "]);
  agent.publish([service("stats"), service("ollama", { kind: "ollama" })]);
  const pull = expect.stringMatching(/^no-service ollama has no chat model yet\. Pull a model/) as string;
  await expect.poll(now).toEqual([pull, pull, "ready "]);
  agent.publish([service("ollama", { kind: "ollama", models: [{ name: "tiny", type: "chat", loaded: false }] })]);
  await expect.poll(now).toEqual(["ready ", "ready ", "ready "]);
});

describe("usePaperclip", () => {
  test("status and hint follow the named service, and other news causes no render", async () => {
    const agent = fakeAgent([service("other")]);
    const { now, rendered } = mount(agent, () => usePaperclip("mine"));
    await expect.poll(now).toMatchObject({ status: "no-service", hint: expect.stringContaining('No service named "mine"') as string });
    agent.publish([service("mine", { status: "starting", detail: "it is loading" })]);
    await expect.poll(now).toMatchObject({ status: "no-service", hint: "mine is starting: it is loading." });
    agent.publish([service("mine")]);
    await expect.poll(now).toMatchObject({ status: "ready", hint: "" });
    const renders = rendered.length;
    agent.publish([service("mine"), service("other")]);
    await expect.poll(() => agent.client.snapshot().services.length).toBe(2);
    expect(rendered.length).toBe(renders);
  });

  test("a call whose `service` option is undefined stays with the hook's service", async () => {
    const agent = fakeAgent([service("a"), service("b")]);
    const { now } = mount(agent, () => usePaperclip("a"));
    void now().execute("echo", {}, { service: undefined });
    void now().execute({ action: "echo" }, { service: "b" });
    expect([(await agent.call(0)).path, (await agent.call(1)).path]).toEqual(["/s/a/api/v1/execute", "/s/b/api/v1/execute"]);
  });

  test("an older call never overwrites a newer one's state", async () => {
    const agent = fakeAgent();
    const { now } = mount(agent, () => usePaperclip());
    const [older, newer] = [now().execute("a", { n: 1 }), now().execute({ action: "b", payload: { n: 2 } })];
    (await agent.call(0)).json({ status: "error", error: "old failure" });
    expect(await older).toBeNull();
    await expect.poll(now).toMatchObject({ loading: true, error: null });
    (await agent.call(1)).json({ status: "error", error: "new failure" });
    expect(await newer).toBeNull();
    await expect.poll(now).toMatchObject({ loading: false, error: { code: "SERVICE_ERROR", message: "new failure" } });
    expect(agent.calls[1]?.body).toEqual({ action: "b", payload: { n: 2 } });
  });

  test("an effect's calls run once under StrictMode, though two equal calls are two", async () => {
    const agent = fakeAgent();
    const results: unknown[] = [];
    mount(agent, function useRolls() {
      const { execute } = usePaperclip();
      useEffect(() => void Promise.all([execute("roll"), execute("roll")]).then((both) => results.push(both)), [execute]);
    });
    for (const n of [0, 1]) (await agent.call(n)).succeed({ n });
    await expect.poll(() => results.at(1)).toEqual([{ n: 0 }, { n: 1 }]);
    expect(agent.calls).toHaveLength(2);
  });

  test("an effect that aborts in its clean-up also runs once", async () => {
    const agent = fakeAgent();
    const results: unknown[] = [];
    mount(agent, function useRoll() {
      const { execute } = usePaperclip();
      useEffect(() => {
        const controller = new AbortController();
        void execute("roll", {}, { signal: controller.signal }).then((data) => results.push(data));
        return () => controller.abort();
      }, [execute]);
    });
    (await agent.call(0)).succeed({ n: 6 });
    await expect.poll(() => results).toEqual([null, { n: 6 }]);
    expect(agent.calls).toHaveLength(1);
  });
});

describe("useChat", () => {
  test("streams, keeps reasoning apart, and sends the history to the same model", async () => {
    const agent = fakeAgent();
    const { now } = mount(agent, () => useChat({ system: "Be brief." }));
    const reply = now().send("one");
    const first = (await agent.call(0)).lines({ delta: "", reasoning: "hm", finish_reason: null }).say("Hel");
    await expect.poll(now).toMatchObject({ loading: true, messages: [{ content: "one" }, { content: "Hel", reasoning: "hm" }] });
    first.say("lo").finish();
    expect(await reply).toMatchObject({ content: "Hello", ending: "stop" });
    void now().send("two");
    expect((await agent.call(1)).body).toEqual({
      system: "Be brief.",
      model: "ollama/tiny",
      messages: [{ role: "user", content: "one" }, { role: "assistant", content: "Hello" }, { role: "user", content: "two" }],
    });
    now().reset();
    await expect.poll(now).toMatchObject({ loading: false, messages: [], model: undefined });
  });

  test("stop and a failure keep what has come; unmounting cancels", async () => {
    const agent = fakeAgent();
    const { now, unmount } = mount(agent, () => useChat());
    const stopped = now().send("one");
    (await agent.call(0)).say("half");
    await expect.poll(() => texts(now())).toEqual(["one", "half"]);
    now().stop();
    expect(await stopped).toBeNull();
    void now().send("two");
    (await agent.call(1)).say("part").end();
    await expect.poll(now).toMatchObject({
      loading: false,
      error: { code: "UPSTREAM_INTERRUPTED" },
      messages: [{}, { content: "half", ending: "stopped" }, {}, { content: "part", ending: "error" }],
    });
    void now().send("three");
    await agent.call(2);
    unmount();
    await expect.poll(() => agent.calls.map(({ cancelled }) => cancelled)).toEqual([true, false, true]);
  });

  const refusal = [{ code: "INVALID_INPUT", message: "too long" }, { status: 400, headers: { "x-paperclip-error": "INVALID_INPUT" } }] as const;

  test("a message that fails is marked, is left out of the next call, and can be retried", async () => {
    const agent = fakeAgent();
    const { now } = mount(agent, () => useChat());
    const failed = now().send("huge");
    (await agent.call(0)).json(...refusal);
    expect(await failed).toBeNull();
    const next = now().send("small");
    (await agent.call(1)).json(...refusal);
    await next;
    await expect.poll(now).toMatchObject({ error: { message: "too long" }, messages: [{ failed: true }, { failed: true }] });

    void now().retry();
    (await agent.call(2)).say("first").finish();
    await expect.poll(now).toMatchObject({ loading: false, error: null, messages: [{ failed: true }, {}, { content: "first", service: "ollama", model: "tiny" }] });
    expect(now().messages[1]).not.toHaveProperty("failed");
    void now().retry();
    (await agent.call(3)).say("second").finish();
    await expect.poll(() => texts(now())).toEqual(["huge", "small", "second"]);
    expect(agent.calls.slice(1).map(({ body }) => body.messages)).toEqual(Array(3).fill([{ role: "user", content: "small" }]));
  });

  test("a refused message that was stopped before its refusal came does not break the chat either", async () => {
    const agent = fakeAgent();
    const { now } = mount(agent, () => useChat());
    void now().send("huge");
    await agent.call(0);
    const second = now().send("and this");
    (await agent.call(1)).json(...refusal);
    await second;
    void now().send("small");
    expect((await agent.call(2)).body.messages).toEqual([{ role: "user", content: "small" }]);
    await expect.poll(now).toMatchObject({ messages: [{ failed: true }, { content: "", ending: "stopped" }, { failed: true }, {}, {}] });
  });

  test("a send that is guarded by a ref survives StrictMode's trial unmount", async () => {
    const agent = fakeAgent();
    const { now } = mount(agent, function useGreeting() {
      const chat = useChat();
      const sent = useRef(false);
      useEffect(() => {
        if (!sent.current) void chat.send("hi");
        sent.current = true;
      });
      return chat;
    });
    (await agent.call(0)).say("Hello").finish();
    await expect.poll(() => texts(now())).toEqual(["hi", "Hello"]);
  });

  test("in a long chat, a token costs no render of its own and none of an earlier message", async () => {
    const agent = fakeAgent();
    const initialMessages = Array.from({ length: 1000 }, (_, n) => ({ role: "user" as const, content: String(n) }));
    const rows = vi.fn(({ message }: { message: ChatMessage }) => <p>{message.content}</p>);
    const Row = memo(rows);
    const { now, rendered } = mount(agent, () => useChat({ initialMessages }), ({ messages }) => messages.map((message) => <Row key={message.id} message={message} />));
    rows.mockClear();
    const reply = now().send("go");
    const call = await agent.call(0);
    for (let burst = 0; burst < 50; burst++) {
      call.say(...Array<string>(1000).fill("x"));
      await new Promise(setImmediate);
    }
    call.finish();
    expect((await reply)?.content).toHaveLength(50_000);
    await expect.poll(() => now().messages.at(-1)?.ending).toBe("stop");
    expect(rendered.length).toBeLessThan(70);
    expect(rows.mock.calls.filter(([{ message }]) => message.id < 1000)).toEqual([]);
  });

  test("a long reply is rendered less often, and its end at once", async () => {
    const agent = fakeAgent();
    const { now } = mount(agent, () => useChat());
    const timers = vi.spyOn(globalThis, "setTimeout");
    onTestFinished(() => timers.mockRestore());
    void now().send("go");
    const call = (await agent.call(0)).say("x".repeat(123_000));
    await expect.poll(() => texts(now()).at(-1)?.length).toBe(123_000);
    expect(timers).toHaveBeenCalledWith(expect.anything(), 123);
    call.say("x".repeat(20_000_000)).finish();
    await expect.poll(() => now().messages.at(-1)?.ending).toBe("stop");
  });
});

test("useAgent runs each tool with the newest state, and stop ends the run", async () => {
  const agent = fakeAgent();
  const { now } = mount(agent, function useCounter() {
    const [count, setCount] = useState(0);
    const run = () => (flushSync(() => setCount(count + 1)), count);
    return { count, ...useAgent({ tools: { add: { run } } }) };
  });
  const done = { type: "done", finish_reason: "stop" };
  const answer = now().run("count");
  for (const turn of [0, 1]) (await agent.call(turn)).lines({ type: "tool", toolName: "add", toolInput: {}, toolCallId: `c${turn}` }, done);
  (await agent.call(2)).lines({ type: "response", content: "two" }, done);
  expect(await answer).toBe("two");
  await expect.poll(now).toMatchObject({ count: 2, loading: false, steps: [{}, { content: "0" }, {}, { content: "1" }, { type: "response" }] });

  const stopped = now().run("again");
  const call = await agent.call(3);
  now().stop();
  expect([await stopped, call.cancelled]).toEqual([null, true]);
  await expect.poll(now).toMatchObject({ loading: false, error: null, steps: [], ending: "stopped" });

  void now().run("more");
  (await agent.call(4)).lines({ type: "plan", content: "hm" }, { type: "done", finish_reason: "length" });
  await expect.poll(now).toMatchObject({ ending: "length", steps: [{ type: "plan" }, { type: "response", content: "", ending: "length", model: "tiny" }] });
});

test("an error that says the agent is down goes when the agent is back, and any other stays", async () => {
  const agent = fakeAgent();
  const { now } = mount(agent, () => ({ chat: useChat(), calls: usePaperclip(), other: usePaperclip() }));
  const refused = now().other.execute("a");
  (await agent.call(0)).json({ status: "error", error: "no text" });
  await refused;
  agent.setDown(true);
  await Promise.all([now().chat.send("hi"), now().calls.execute("a")]);
  const down = { status: "unreachable", error: { code: "AGENT_UNREACHABLE" } };
  await expect.poll(now).toMatchObject({ chat: down, calls: down });
  agent.setDown(false);
  await expect.poll(now).toMatchObject({ chat: { error: null, messages: [{ failed: true }] }, calls: { error: null }, other: { error: { message: "no text" } } });
});

describe("useAction", () => {
  const counter = service("counter", { actions: [{ name: "count" }] });

  function mountCount(agent: Agent, first: object | null) {
    return mount(agent, function useCount() {
      const [payload, setPayload] = useState(first);
      return { ...useAction("count", payload && { ...payload }), set: (next: object | null) => flushSync(() => setPayload(next)) };
    });
  }

  test("waits for a payload and for a service with that action, and then calls once", async () => {
    const agent = fakeAgent([service("other", { actions: [{ name: "else" }] })]);
    const { now } = mountCount(agent, null);
    await expect.poll(now).toMatchObject({ loading: false, status: "no-service", hint: expect.stringContaining('action "count"') as string });
    now().set({ n: 1 });
    expect([now().loading, agent.calls]).toEqual([false, []]);
    agent.publish([{ ...counter, status: "stopped", on_demand: true }]);
    (await agent.call(0)).json({ status: "error", error: "no" });
    await expect.poll(now).toMatchObject({ data: null, loading: false, error: { message: "no" } });

    // Neither a failure nor a restart of the service repeats the call. `run` does.
    agent.publish([]);
    await expect.poll(() => now().status).toBe("no-service");
    agent.publish([counter]);
    await expect.poll(() => now().status).toBe("ready");
    const again = now().run();
    (await agent.call(1)).succeed({ n: 2 });
    expect([await again, agent.calls.length]).toEqual([{ n: 2 }, 2]);
  });

  test("a slow old reply never replaces a newer one, and an earlier payload is not called again", async () => {
    const agent = fakeAgent([counter]);
    const { now, rendered } = mountCount(agent, { n: 1 });
    const slow = await agent.call(0);
    now().set({ n: 2 });
    (await agent.call(1)).succeed({ of: 2 });
    await expect.poll(now).toMatchObject({ data: { of: 2 }, loading: false });
    const renders = rendered.length;
    slow.succeed({ of: 1 });
    await expect.poll(() => rendered.length).toBeGreaterThan(renders);
    expect(now().data).toEqual({ of: 2 });
    now().set({ n: 1 });
    expect([now().data, agent.calls.length]).toEqual([{ of: 1 }, 2]);
    now().set({ n: 3 });
    expect(now()).toMatchObject({ data: null, loading: true });
  });

  test("late replies to more than 100 earlier payloads do not repeat the present one's call", async () => {
    const agent = fakeAgent([counter]);
    const { now } = mountCount(agent, { n: 0 });
    for (let n = 0; n < 120; n++) {
      await agent.call(n);
      now().set({ n: n + 1 });
    }
    (await agent.call(120)).succeed({ of: 120 });
    await expect.poll(() => now().data).toEqual({ of: 120 });
    for (const call of agent.calls.slice(0, 120)) call.succeed({});
    await new Promise(setImmediate);
    expect(now().data).toEqual({ of: 120 });
    now().set({ n: 119 });
    await expect.poll(now).toMatchObject({ data: {}, loading: false });
    expect(agent.calls).toHaveLength(121);
  });

  test.runIf(process.env.REACT === "19")("a call that <Activity> cut off says so when it is shown again, and is not repeated", async () => {
    const agent = fakeAgent([counter]);
    const container = document.createElement("div");
    const root = createRoot(container);
    onTestFinished(() => root.unmount());
    const render = (mode: "visible" | "hidden") => root.render(strictly(agent, <React.Activity mode={mode}><Action action="count" payload={{}} fallback="wait" /></React.Activity>));
    render("visible");
    const call = await agent.call(0);
    render("hidden");
    await expect.poll(() => call.cancelled).toBe(true);
    render("visible");
    await expect.poll(() => container.textContent).toContain("was cancelled");
    expect(agent.calls).toHaveLength(1);
  });

  test.each([
    [null, undefined, "null"],
    [undefined, undefined, "null"],
    [0, undefined, "0"],
    [false, undefined, "false"],
    ["", undefined, ""],
    [["a"], undefined, '["a"]'],
    ["text", "words", 'The result has no field "words". It has: none.'],
  ])("<Action> shows the result %j with the field %s", async (data, field, shown) => {
    const agent = fakeAgent([counter]);
    const container = document.createElement("div");
    const root = createRoot(container);
    onTestFinished(() => root.unmount());
    root.render(strictly(agent, <Action action="count" payload={{}} field={field} fallback="wait" />));
    const call = await agent.call(0);
    expect(container.textContent).toBe("wait");
    call.json({ status: "success", data });
    await expect.poll(() => container.textContent).toBe(shown);
  });

  test("cancel and unmounting end the call, and a payload that is not JSON is an error", async () => {
    const agent = fakeAgent([counter]);
    const { now, unmount } = mountCount(agent, { n: 1 });
    await agent.call(0);
    now().cancel();
    await expect.poll(now).toMatchObject({ data: null, error: null, loading: false });
    now().set({ n: 1n });
    await expect.poll(now).toMatchObject({ error: { code: "INVALID_INPUT" } });
    now().set({ n: 2 });
    await agent.call(1);
    unmount();
    await expect.poll(() => agent.calls.map(({ cancelled }) => cancelled)).toEqual([true, true]);
  });

  test("<Action> shows its fallback, then why it waits, then the field; a missing field is an error", async () => {
    const agent = fakeAgent();
    const app = strictly(agent, ["words", "lines"].map((field) => <p key={field}><Action action="count" payload={{ field }} field={field} fallback="wait" /></p>));
    const container = document.createElement("div");
    container.innerHTML = renderToString(app);
    expect(container.textContent).toBe("waitwait");
    const root = hydrateRoot(container, app);
    onTestFinished(() => root.unmount());
    await expect.poll(() => container.textContent).toContain('No service has the action "count"');
    agent.publish([counter]);
    for (const n of [0, 1]) (await agent.call(n)).succeed({ words: "<b>2</b>" });
    await expect.poll(() => container.textContent).toBe('<b>2</b>The result has no field "lines". It has: words.');
  });
});
