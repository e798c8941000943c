/** The agent's error codes, and after them the ones that this package adds. */
export type ErrorCode =
  | "INVALID_INPUT"
  | "MODEL_NOT_READY"
  | "FORBIDDEN"
  | "AMBIGUOUS_SERVICE"
  | "TOO_LARGE"
  | "BUSY"
  /** Not delivered: safe to send again. */
  | "UPSTREAM_UNAVAILABLE"
  /** After this code, PROTOCOL_ERROR or TIMEOUT, the call may have run. */
  | "UPSTREAM_INTERRUPTED"
  | "PROTOCOL_ERROR"
  | "TIMEOUT"
  | "PAPERCLIP_ERROR"
  /** The agent could not be reached, so nothing was delivered. */
  | "AGENT_UNREACHABLE"
  /** The service ran the call and reported a failure of its own. */
  | "SERVICE_ERROR"
  /** The model still wanted tools after `maxSteps` turns. */
  | "STEP_LIMIT";

const brand = Symbol.for("paperclip.error");

/** Any failure of a call, except an abort, which rejects with the signal's own reason. */
export class PaperclipError extends Error {
  override readonly name = "PaperclipError";
  readonly code: ErrorCode;
  /** The HTTP status, when the failure came as a reply. */
  readonly status: number | undefined;
  /** With `MODEL_NOT_READY`, the models that are available. */
  readonly availableModels: string[] | undefined;

  constructor(code: ErrorCode, message: string, details: { status?: number; availableModels?: string[]; cause?: unknown } = {}) {
    super(message, "cause" in details ? { cause: details.cause } : undefined);
    this.code = code;
    this.status = details.status;
    this.availableModels = details.availableModels;
    Object.defineProperty(this, brand, { value: true });
  }

  /** `window.paperclip` has its own copy of this class, and its errors must pass `instanceof` too. */
  static override [Symbol.hasInstance](value: unknown): value is PaperclipError {
    return value instanceof Object && brand in value;
  }
}

/** The message of any thrown value. */
export function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown);
}

/** Converts a thrown value to a PaperclipError. Any other kind of error becomes INVALID_INPUT. */
export function toError(thrown: unknown): PaperclipError {
  return thrown instanceof PaperclipError ? thrown : new PaperclipError("INVALID_INPUT", messageOf(thrown), { cause: thrown });
}

export const agentDown = () => new PaperclipError("AGENT_UNREACHABLE", "The discoverer agent is not running. Start it with `discoverer up`.");

/** For a client that looks at one fixed address. */
export const agentNotAt = (url: string) =>
  new PaperclipError(
    "AGENT_UNREACHABLE",
    `The discoverer agent is not running at ${url}. Start it with \`discoverer up\`. If that prints another address, give it to \`createClient({ url })\`, or use the extension or the Vite plugin, which follow the agent.`,
  );

export const agentSilent = () => new PaperclipError("AGENT_UNREACHABLE", "The discoverer agent is not answering. It may be suspended: run `discoverer doctor`.");

export const headTooLarge = () => new PaperclipError("TOO_LARGE", "The request's path and headers are over 64 KiB.");

export const interrupted = (what: string) =>
  new PaperclipError("UPSTREAM_INTERRUPTED", `${what} The call may have run, so it was not sent again.`);

const statuses: Partial<Record<ErrorCode, number>> = { INVALID_INPUT: 400, FORBIDDEN: 403, TOO_LARGE: 413, BUSY: 429, AGENT_UNREACHABLE: 503 };

/**
 * Converts a transport failure to an error response in the agent's format. SDKs that use our `fetch`
 * retry when it throws, but obey `x-should-retry` on a response.
 */
export function toResponse({ code, message }: PaperclipError, path: string): Response {
  const status = statuses[code] ?? 502;
  const body = /\/api\/v1\/execute(\?|$)/.test(path)
    ? { id: null, status: "error", data: {}, error: message }
    : { code, message, type: "error", error: { type: "api_error", code, message } };
  return Response.json(body, { status, headers: { "x-paperclip-error": code, ...(status === 502 && { "x-should-retry": "false" }) } });
}

interface ErrorBody {
  message?: string;
  error?: string | { message?: string } | null;
  available_models?: string[];
}

/** Converts an error response, in any route's format, to a PaperclipError. */
export function fromResponse(response: Response, body: ErrorBody | null): PaperclipError {
  const code = (response.headers.get("x-paperclip-error") ?? "SERVICE_ERROR") as ErrorCode;
  const message = body?.message ?? (typeof body?.error === "string" ? body.error : body?.error?.message);
  return new PaperclipError(code, message ?? `The call failed with HTTP status ${response.status}.`, {
    status: response.status,
    availableModels: body?.available_models,
  });
}
