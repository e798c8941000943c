// Code to copy, which makes the same call as the playground. Every name and text is quoted for its language.
import { executePath, servicePath } from "../../../sdk/src/transport.js";
import type { JsonObject } from "./json.js";

/** Code by the name of its tab. Only the code on show is generated. */
export type Snippets = Record<string, () => string>;

const js = (value: unknown) => JSON.stringify(value);
/** A JavaScript literal, for a line that is indented that far. */
const literal = (value: unknown, indent: number) => JSON.stringify(value, null, 2).replaceAll("\n", `\n${" ".repeat(indent)}`);
/** One word for a POSIX shell. */
export const shell = (text: string) => (/^[\w./:@][\w./:@-]*$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`);
/** The last arguments of a command. One that starts with a dash must not be read as a flag. */
const operands = (...words: string[]) => `${words.some((word) => word.startsWith("-")) ? "-- " : ""}${words.map(shell).join(" ")}`;
const curl = (path: string, body: object) => `curl ${shell(location.origin + path)} \\\n  -d ${shell(js(body))}`;

export interface ChatCall {
  model: string | undefined;
  /** The conversation, which ends in the user's message. */
  messages: { role: string; content: string }[];
}

const messageList = (messages: ChatCall["messages"], indent: string) =>
  `[\n${messages.map(({ role, content }) => `${indent}  { role: ${js(role)}, content: ${js(content)} },\n`).join("")}${indent}]`;

function chatComponent({ model, messages }: ChatCall): string {
  const [earlier, text] = [messages.slice(0, -1), messages.at(-1)?.content];
  const settings = [model && `model: ${js(model)}`, earlier.length > 0 && `initialMessages: ${messageList(earlier, "    ")}`].filter(Boolean);
  const options = settings.length > 0 ? `{\n${settings.map((line) => `    ${line},\n`).join("")}  }` : "";
  return `import { useChat } from "paperclip-discoverer/react";

export default function Chat() {
  const { messages, send, error, hint } = useChat(${options});
  return (
    <>
      {messages.map(({ id, content }) => <p key={id}>{content}</p>)}
      <button onClick={() => send(${js(text)})}>Send</button>
      <p>{error?.message ?? hint}</p>
    </>
  );
}`;
}

export function chatSnippets({ model, messages }: ChatCall): Snippets {
  return {
    React: () => chatComponent({ model, messages }),
    curl: () => curl("/v1/chat", messages.length > 1 ? { model, messages } : { model, query: messages[0]?.content }),
    "OpenAI SDK": () => `import OpenAI from "openai";

const openai = new OpenAI({ baseURL: ${js(`${location.origin}/v1`)}, apiKey: "none" });
const reply = await openai.chat.completions.create({
  model: ${js(model ?? "default")},
  messages: ${messageList(messages, "  ")},
});
console.log(reply.choices[0]?.message.content);`,
  };
}

/** For a model that needs the token, which the command line has. */
export function chatCommand(model: string, text: string): Snippets {
  return { "Command line": () => `discoverer chat --model ${shell(model)} ${operands(text)}` };
}

export interface ActionCall {
  service: string | undefined;
  action: string;
  payload: JsonObject;
}

/** An object literal would round a long number, and would take `__proto__` for its prototype. JSON text has neither problem. */
function payloadLiteral(payload: JsonObject): string {
  const text = js(payload);
  return js(JSON.parse(text)) === text && !text.includes('"__proto__"') ? literal(payload, 2) : js(text);
}

export function actionSnippets({ service, action, payload }: ActionCall, cliOnly: boolean): Snippets {
  const command = () => `discoverer call ${service ? `--service ${shell(service)} ` : ""}${operands(action, js(payload))}`;
  const react = () => `import { useAction } from "paperclip-discoverer/react";

export default function Result() {
  const { data, error, hint } = useAction(${js(action)}, ${payloadLiteral(payload)}${service ? `, { service: ${js(service)} }` : ""});
  if (data === null) return <pre>{error?.message ?? hint}</pre>;
  return <pre>{JSON.stringify(data, null, 2)}</pre>;
}`;
  if (cliOnly) return { "Command line": command };
  return { React: react, curl: () => curl(servicePath(service, executePath), { action, payload }), "Command line": command };
}
