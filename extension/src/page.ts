// Runs in the page's own world, before its first script: adds `window.paperclip` and answers the reserved paths.
import { reservedRoute } from "../../sdk/src/transport.js";
import type { Bytes } from "../../sdk/src/tunnel/frames.js";
import { allowedEvent, extensionKey, type ExtensionLink } from "../../sdk/src/connector.js";
import { createRelayClient } from "./client.js";
import { channelEvent, type LinkError, toExtension, toPage } from "./link.js";

function isReserved(input: unknown): boolean {
  const address = input instanceof Request ? input.url : input;
  const url = typeof address === "string" || address instanceof URL ? URL.parse(address, document.baseURI) : null;
  return url?.origin === location.origin && reservedRoute(url.pathname) !== undefined;
}

/** Carries messages through the content script, or over the channel to the worker while there is one. */
function linkToExtension(receive: (message: Bytes | LinkError) => void): (message: Bytes) => void {
  let channel: MessagePort | undefined;
  addEventListener(channelEvent, (event) => {
    channel = (event as MessageEvent).ports[0];
    if (channel) channel.onmessage = ({ data }: MessageEvent<Bytes>) => receive(data);
  });
  addEventListener(toPage, (event) => {
    const { detail } = event as CustomEvent<Bytes | LinkError>;
    if ("code" in detail) {
      channel?.close();
      channel = undefined;
    }
    receive(detail);
  });
  return (message) => {
    if (channel) channel.postMessage(message, [message.buffer]);
    else dispatchEvent(new CustomEvent(toExtension, { detail: message }));
  };
}

function install(): void {
  const { client, send } = createRelayClient(linkToExtension);
  const network = fetch;
  const link: ExtensionLink = { send, network };
  // Writable, as an unrelated page may have a use of its own for the name.
  Object.defineProperty(window, "paperclip", { value: { ...client, [extensionKey]: link }, writable: true, configurable: true });
  window.fetch = new Proxy(network, {
    apply(target, self, args: Parameters<typeof fetch>) {
      const [input, init] = args;
      if (!isReserved(input)) return Reflect.apply(target, self, args);
      return client.fetch(input instanceof Request ? input : new URL(input, document.baseURI), init);
    },
  });
}

if (!Object.hasOwn(window, "paperclip")) install();
dispatchEvent(new Event(allowedEvent));
