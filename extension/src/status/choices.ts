// What the playground offers to try.
import type { Registry, Service } from "paperclip-discoverer";
import { isAsleep, isLocked } from "../../../sdk/src/readiness.js";
import type { JsonObject } from "./json.js";
import { samplePayload, sampleText } from "./schema.js";

export interface ActionChoice {
  /** Stays the same across changes of the registry and restarts of the agent. */
  key: string;
  label: string;
  /** Empty for a service that lists no actions: the user types one. */
  action: string;
  /** The service that has it. A prompt action has none. */
  owner?: string;
  /** Set where the agent would not route the action to its owner by itself. */
  service?: string;
  description?: string;
  schema?: unknown;
  /** Why this page cannot call it. */
  denial?: string;
}

export interface ModelChoice {
  /** `SERVICE/MODEL`, which reaches even a service that must be named. */
  name: string;
  denial?: string;
}

/** The page holds no secret, and no route gives it one. */
export function denialReason(service: Service): string | undefined {
  if (isLocked(service)) return `${service.name} is an MCP server, whose tools act for you, so this page may not call it.`;
  if (service.keyed) return `${service.name} uses your stored key, so this page may not call it.`;
  return undefined;
}

export const actionKey = (service: string, action: string) => JSON.stringify([service, action]);

/** Whether the service may have actions that it does not list. */
export const takesAnyAction = ({ kind, actions, models }: Service) => actions.length === 0 && (kind === "mcp" || (kind === "paperclip" && models.length === 0));

export function actionChoices({ services, routes = [] }: Registry): ActionChoice[] {
  const routed = new Map(routes.map(({ action, service }) => [action, service]));
  const own = services.flatMap((service) => {
    const { name } = service;
    const actions: Service["actions"] = takesAnyAction(service) ? [{ name: "" }] : service.actions;
    return actions.map(({ name: action, description, schema }) => ({
      key: actionKey(name, action),
      label: `${action || "any action"} · ${name}`,
      action,
      owner: name,
      service: routed.get(action) === name ? undefined : name,
      description: description || (isAsleep(service) ? "The first call starts this service." : undefined),
      schema,
      denial: denialReason(service),
    }));
  });
  const prompts = routes.filter(({ schema }) => schema).map(({ action, service, model, schema }) => ({ key: actionKey("", action), label: `${action} · ${model ?? service ?? "no model yet"}`, action, schema }));
  // What can be run comes first, since the first choice is the default.
  return [...own.filter(({ denial }) => !denial), ...prompts, ...own.filter(({ denial }) => denial)];
}

export function modelChoices({ services }: Registry): ModelChoice[] {
  return services.flatMap((service) => service.models.filter(({ type }) => type === "chat").map((model) => ({ name: `${service.name}/${model.name}`, denial: denialReason(service) })));
}

/** A payload to start from. Without a schema it is a guess. */
export function firstPayload({ action, schema }: ActionChoice): JsonObject {
  if (schema) return samplePayload(schema);
  return action ? { text: sampleText } : {};
}
