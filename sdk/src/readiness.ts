import { PaperclipError, toError } from "./errors.js";
import { isLoopback } from "./transport.js";
import type { Service, Snapshot } from "./types.js";

export const isUrl = (service: string) => /^https?:\/\//i.test(service);

/** The service with that name or loopback URL. It throws when there is none. */
export function findService(services: Service[], wanted: string): Service {
  const [found, second] = isUrl(wanted) ? listeningAt(services, wanted) : services.filter(({ name }) => name === wanted);
  if (!found) {
    const missing = isUrl(wanted) ? `No service is listening at ${wanted}` : `No service named "${wanted}" is running`;
    throw new PaperclipError("UPSTREAM_UNAVAILABLE", `${missing} yet. Start it, and it appears here by itself.`);
  }
  if (second) throw new PaperclipError("AMBIGUOUS_SERVICE", `Both "${found.name}" and "${second.name}" listen at ${wanted}. Name one of them.`);
  return found;
}

function listeningAt(services: Service[], address: string): Service[] {
  const wanted = URL.canParse(address) ? new URL(address) : undefined;
  if (!wanted || !isLoopback(wanted.hostname)) {
    throw new PaperclipError("INVALID_INPUT", `${address} is not a loopback URL. Give a service's name, or a URL such as http://localhost:3001.`);
  }
  const onPort = services.filter(({ url }) => url && new URL(url).port === wanted.port && isLoopback(new URL(url).hostname));
  const exact = onPort.filter(({ url = "" }) => new URL(url).hostname === wanted.hostname);
  const candidates = wanted.hostname.includes("localhost") ? onPort : exact;
  // A stopped service stays listed for a while, and another may have taken its port.
  const running = candidates.filter(({ status }) => status !== "stopped");
  return running.length > 0 ? running : candidates;
}

export type Readiness = Pick<Snapshot, "status" | "hint">;

const ready: Readiness = { status: "ready", hint: "" };
const notReady = (hint: string): Readiness => ({ status: "no-service", hint });
const statusPhrases = { starting: "is starting", unhealthy: "is not answering", stopped: "has stopped" };

/** A stopped service that a call would start. */
export const isAsleep = ({ status, on_demand }: Service) => status === "stopped" && on_demand === true;

export const isModelServer = ({ kind, models }: Service) => kind !== "mcp" && (kind !== "paperclip" || models.length > 0);

/** A running model server that has no model at all, or none that can chat. */
export const lacksChatModel = (service: Service) => service.status === "healthy" && isModelServer(service) && !service.models.some(({ type }) => type === "chat");

export const noModelHint = ({ name, kind }: Service) =>
  `${name} has no chat model yet. ${kind === "ollama" ? "Pull a model, for example with `ollama pull llama3.2`" : "Load a model in it"}.`;

/** Whether one of these services could take a call now, and if not, why. */
function readinessOf(services: Service[], none: string, needsModel: (service: Service) => boolean = () => true): Readiness {
  let hint = "";
  for (const service of services) {
    const { name, status, detail } = service;
    if (lacksChatModel(service) && needsModel(service)) hint ||= noModelHint(service);
    else if (status === "healthy" || isAsleep(service)) return ready;
    else hint ||= `${name} ${statusPhrases[status]}${detail ? `: ${detail.replace(/\.$/, "")}` : ""}.`;
  }
  return notReady(hint || `${none} Start one, such as Ollama, and it appears here by itself.`);
}

/** Whether any service could take a call that names none. */
export function overallReadiness(services: Service[]): Readiness {
  const open = services.filter(({ named_only }) => !named_only);
  return readinessOf(open, "No AI service is running yet.", ({ models, actions }) => models.length + actions.length === 0);
}

/** The snapshot's status and hint, narrowed to one service if it is named. */
export function serviceReadiness({ status, hint, services, registry }: Snapshot, wanted: string | undefined, needsModel = false): Readiness {
  if (!registry || !wanted) return { status, hint };
  try {
    const service = findService(services, wanted);
    return isLocked(service) ? notReady(lockedHint(service)) : readinessOf([service], "", () => needsModel);
  } catch (error) {
    return notReady(toError(error).message);
  }
}

/** Whether a chat could be answered: by the named service, else by one that has `model`, else by the default model's, else by any model server. */
export function chatReadiness(snapshot: Snapshot, wanted: string | undefined, model: string | undefined): Readiness {
  if (!snapshot.registry || wanted) return serviceReadiness(snapshot, wanted, true);
  const owners = snapshot.services.filter(({ name, models }) => model?.startsWith(`${name}/`) || models.some((listed) => listed.name === model || listed.name === `${model}:latest`));
  if (owners.length > 0) return readinessOf(owners, "", () => false);
  // The agent keeps its default model while that one's server is down, so another server is no help. A prompt action's route names it.
  const ofDefault = model && model !== "default" ? undefined : snapshot.registry.routes?.find((route) => route.model)?.service;
  if (ofDefault) return readinessOf(snapshot.services.filter(({ name }) => name === ofDefault), "", () => false);
  const servers = snapshot.services.filter((service) => !service.named_only && isModelServer(service));
  return readinessOf(servers, "No model server is running yet.");
}

/** Any chat model answers these. */
const builtInPrompts = ["chat", "summarize"];

/** Whether the agent has a service for this action. */
export function actionReadiness(snapshot: Snapshot, action: string, wanted: string | undefined): Readiness {
  const { registry, services } = snapshot;
  if (!registry || wanted) return serviceReadiness(snapshot, wanted);
  const routeOf = (name: string) => registry.routes?.find((route) => route.action === name);
  // An MCP tool is called as NAME.TOOL, and a service's name may have dots of its own.
  const server = services.filter(({ kind, name }) => kind === "mcp" && action.startsWith(`${name}.`)).sort((a, b) => b.name.length - a.name.length)[0];
  const route = routeOf(action) ?? (server ? { service: server.name, error: undefined } : routeOf("*"));
  if (!route) {
    const forPrompt = builtInPrompts.includes(action) && services.some(isModelServer) ? chatReadiness(snapshot, undefined, undefined).hint : "";
    return notReady(forPrompt || `No service has the action "${action}" yet. Start one, and it appears here by itself.`);
  }
  if (route.service) return serviceReadiness(snapshot, route.service);
  // A call to an action that is in conflict fails at once, with the reason. Any other route without a service is a prompt action.
  return route.error ? ready : chatReadiness(snapshot, undefined, undefined);
}

/** A guarded service that this page has no grant for. */
export const isLocked = ({ guarded, granted }: Service) => guarded === true && !granted;

export const lockedHint = ({ name }: Service) =>
  `This page may not use the tools of ${name} yet. Allow that in the Discoverer extension, or under \`services.${name}.origins\` in the config.`;
