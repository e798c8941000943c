import { once } from "node:events";
import { onTestFinished } from "vitest";
import WebSocket from "ws";

/** Sends a command, and resolves to its result. */
export type SendCommand = <T>(method: string, params?: object) => Promise<T>;

/** Connects to a browser by the DevTools protocol or WebDriver BiDi, whose commands and replies have the same shape. */
export async function connectCommands(url: string): Promise<SendCommand> {
  const socket = new WebSocket(url);
  onTestFinished(() => socket.terminate());
  const waiting = new Map<number, (reply: { result: unknown; error?: unknown }) => void>();
  socket.on("message", (data: Buffer) => {
    const reply = JSON.parse(data.toString()) as { id: number; result: unknown };
    waiting.get(reply.id)?.(reply);
  });
  await once(socket, "open");
  return <T>(method: string, params = {}) =>
    new Promise<T>((resolve, reject) => {
      const id = waiting.size + 1;
      waiting.set(id, (reply) => (reply.error ? reject(new Error(`${method}: ${JSON.stringify(reply)}`)) : resolve(reply.result as T)));
      socket.send(JSON.stringify({ id, method, params }));
    });
}

/** The source of a call of `fn`. Its arguments must be JSON. */
export const callSource = <Args extends unknown[]>(fn: (...args: Args) => unknown, args: Args) => `(${String(fn)})(...${JSON.stringify(args)})`;
