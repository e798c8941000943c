import { agentNotAt, agentSilent, PaperclipError } from "./errors.js";
import { NotTheAgent, probe, ProbeTimeout } from "./probe.js";
import { defaultUrl, discoveryPath, httpSender, isLoopback, routePrefix, scope, type Send, type Transport } from "./transport.js";
import { socketSender } from "./tunnel/socket.js";
import type { Way } from "./types.js";

/** What the extension offers to every copy of this package, under `extensionKey` on `window.paperclip`. */
export interface ExtensionLink {
  send: Send;
  /** The page's `fetch` as it was before the extension took the reserved paths. */
  network: typeof fetch;
}
export const extensionKey = Symbol.for("paperclip.extension");
/** The extension fires this on `window` when the user has allowed the page. */
export const allowedEvent = "paperclip:allowed";

/** Gives a client its transport. `explicit` is true for the app's own calls, and false for the watch. */
export type Connect = (explicit: boolean) => Promise<Transport>;

const probeTimeout = 10_000;
/** Long enough for the user to answer Chrome's prompt. */
const promptTimeout = 120_000;

/** Finds the first way to the agent that works, and keeps it until it fails. Only GETs are ever tried on several. */
export class Connector {
  readonly #url: string | undefined;
  #found: Transport | undefined;
  #search: Promise<Transport> | undefined;
  #userActed = false;
  /** True once the page's own server is known not to be the agent. It is then not probed again. */
  #skipSameOrigin = false;

  /** With a `url`, that is the only way. */
  constructor(url?: string) {
    this.#url = url === undefined ? undefined : new URL(url).origin;
  }

  readonly connect: Connect = (explicit) => {
    if (this.#found) return Promise.resolve(this.#found);
    if (explicit && scope.navigator?.userActivation?.hasBeenActive) this.#userActed = true;
    this.#search ??= this.#findWithRestarts().finally(() => (this.#search = undefined));
    return this.#search;
  };

  /** Starts over when the user allows the page in the extension, since the search may be waiting on Chrome's own prompt. */
  async #findWithRestarts(): Promise<Transport> {
    for (;;) {
      const attempt = new AbortController();
      const restart = () => attempt.abort();
      scope.addEventListener?.(allowedEvent, restart);
      try {
        return await this.#find(attempt.signal);
      } catch (failure) {
        if (!attempt.signal.aborted) throw failure;
      } finally {
        scope.removeEventListener?.(allowedEvent, restart);
      }
    }
  }

  async #find(signal: AbortSignal): Promise<Transport> {
    const page = scope.location;
    const extension = (scope.paperclip as { [extensionKey]?: ExtensionLink } | undefined)?.[extensionKey];
    const network = extension?.network ?? fetch;
    if (this.#url !== undefined || !page) {
      const url = this.#url ?? defaultUrl;
      return this.#open("direct", url, httpSender(network, (path) => url + path), promptTimeout, signal).catch((error: unknown) => {
        throw directFailure(error, url);
      });
    }

    // Report the first failure of an available transport, since it has the most specific remedy.
    let failure: PaperclipError | undefined;
    const recordFailure = (error: unknown) => {
      if (error instanceof PaperclipError) failure ??= error;
    };
    if (extension) {
      const found = await probe(extension.send, probeTimeout, signal).then(
        () => this.#use("extension", extension.send),
        (error: unknown) => recordFailure(error instanceof ProbeTimeout ? agentSilent() : error),
      );
      if (found) return found;
    }
    if (!this.#skipSameOrigin && page.protocol.startsWith("http")) {
      const send = httpSender(network, (path) => page.origin + (path.startsWith(discoveryPath) ? "" : routePrefix) + path);
      const found = await this.#open("same-origin", page.origin, send, probeTimeout, signal).catch((error: unknown) => {
        if (error instanceof NotTheAgent) this.#skipSameOrigin = error.conclusive;
        else recordFailure(error);
      });
      if (found) return found;
    }
    const local = isLoopback(page.hostname);
    if (local || (await loopbackGranted()) || this.#userActed) {
      // Allow one permission prompt per user action, so that the watch's retries do not repeat it.
      this.#userActed = false;
      const send = httpSender(network, (path) => defaultUrl + path);
      const found = await this.#open("direct", defaultUrl, send, local ? probeTimeout : promptTimeout, signal).catch((error: unknown) => {
        if (local) recordFailure(directFailure(error, defaultUrl));
      });
      if (found) return found;
    }
    throw failure ?? notAllowed(page.origin);
  }

  async #open(way: Way, origin: string, http: Send, timeoutMs: number, signal: AbortSignal): Promise<Transport> {
    await probe(http, timeoutMs, signal);
    // Outside a browser there is no limit on connections, and an open socket would keep the program from ending.
    if (!scope.location) return this.#use(way, http);
    // A proxy or a content security policy may let HTTP through and no WebSocket.
    const send = await socketSender(origin, () => this.#drop(transport)).catch(() => http);
    const transport: Transport = this.#use(way, send);
    return transport;
  }

  #use(way: Way, send: Send): Transport {
    const transport: Transport = {
      way,
      send: (call) =>
        send(call).catch((error: unknown) => {
          if (error instanceof PaperclipError && (error.code === "AGENT_UNREACHABLE" || error.code === "FORBIDDEN")) this.#drop(transport);
          throw error;
        }),
    };
    this.#found = transport;
    return transport;
  }

  #drop(transport: Transport): void {
    if (this.#found === transport) this.#found = undefined;
  }
}

/** Whether Chrome lets this site call loopback without a prompt. The permission has had two names. */
async function loopbackGranted(): Promise<boolean> {
  const ask = async (name: string) => (await navigator.permissions.query({ name: name as PermissionName })).state === "granted";
  return ask("loopback-network")
    .catch(() => ask("local-network-access"))
    .catch(() => false);
}

function notAllowed(origin: string): PaperclipError {
  return new PaperclipError(
    "AGENT_UNREACHABLE",
    `This site cannot reach your AI services yet. Run \`discoverer up\`, then allow ${origin} in the Discoverer extension or under \`origins\` in the config.`,
  );
}

/** Explains why a probe of a fixed address failed. */
function directFailure(error: unknown, url: string): PaperclipError {
  if (error instanceof ProbeTimeout) return agentSilent();
  if (error instanceof PaperclipError) return error.code === "AGENT_UNREACHABLE" ? agentNotAt(url) : error;
  return new PaperclipError("AGENT_UNREACHABLE", `What listens at ${url} does not answer as the discoverer agent. Run \`discoverer doctor\`.`);
}
