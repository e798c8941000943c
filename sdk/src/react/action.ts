import { createElement, type ReactNode } from "react";
import { isLoopback } from "../transport.js";
import type { Payload } from "../types.js";
import { useConnect } from "./services.js";
import { useAction, type UseActionOptions } from "./use-action.js";

export interface ActionProps extends UseActionOptions {
  action: string;
  payload: Payload | null;
  /** The field of the result to show. Without it, a result with one field shows that field, and any other shows as JSON. */
  field?: string;
  /** Shown on the server, and until the result has come. */
  fallback?: ReactNode;
  /** Shown while the visitor has no agent, or no service for the action. The default is a sentence that says what to do. */
  unavailable?: ReactNode;
}

/** Shows one field of an action's result, as text. It takes no function, so a server component can render it. */
export function Action({ action, payload, field, fallback = null, unavailable, ...options }: ActionProps): ReactNode {
  const { data, error, loading, status, hint } = useAction<unknown>(action, payload, options);
  const connect = useConnect();
  if (error) return alert(error.message);
  if (loading || !payload) return fallback;
  // While a service is ready, a call that is not loading has ended, even if its result is `null`.
  if (data !== null || status === "ready") return show(data, field);
  if (unavailable !== undefined) return unavailable;
  // Off loopback, the direct way to the agent waits for a click.
  const needsClick = status === "unreachable" && !isLoopback(location.hostname);
  return createElement("span", { role: "status" }, hint, needsClick && " ", needsClick && createElement("button", { type: "button", onClick: connect }, "Connect"));
}

const alert = (message: string) => createElement("span", { role: "alert" }, message);

function show(data: unknown, field: string | undefined): ReactNode {
  const record = (typeof data === "object" && data !== null && !Array.isArray(data) ? data : {}) as Record<string, unknown>;
  const fields = Object.keys(record);
  const name = field ?? (fields.length === 1 ? fields[0] : undefined);
  if (name !== undefined && !fields.includes(name)) return alert(`The result has no field "${name}". It has: ${fields.join(", ") || "none"}.`);
  const value = name === undefined ? data : record[name];
  return typeof value === "string" ? value : JSON.stringify(value);
}
