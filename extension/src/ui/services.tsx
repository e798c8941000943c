import type { Service } from "paperclip-discoverer";
import type { ReactNode } from "react";
import { isAsleep, isModelServer, lacksChatModel, noModelHint } from "../../../sdk/src/readiness.js";
import { count, Notice, Pill, type Tone } from "./parts.js";

const tones: Record<Service["status"], Tone> = { healthy: "good", starting: "wait", unhealthy: "bad", stopped: "off" };

interface ListProps {
  services: Service[];
  /** False if the list is only the last one known. */
  live?: boolean;
  /** What to show under a service's heading. */
  renderExtra: (service: Service) => ReactNode;
}

export function ServiceList({ services, live = true, renderExtra }: ListProps) {
  if (services.length === 0) {
    return (
      <Notice title="No services yet" command="ollama serve">
        Start Ollama, llama.cpp, LM Studio, an MCP server or a Paperclip service, and it appears here by itself.
      </Notice>
    );
  }
  return (
    <ul className="services">
      {services.map((service) => (
        <li key={service.name}>
          <div className="row">
            <h3>{service.name}</h3>
            <Pill tone={live ? tones[service.status] : "off"}>{!live ? "unknown" : isAsleep(service) ? "on demand" : service.status}</Pill>
          </div>
          <p className="facts">{factsOf(service)}</p>
          {live && <Detail service={service} />}
          {renderExtra(service)}
        </li>
      ))}
    </ul>
  );
}

function Detail({ service }: { service: Service }) {
  const { name, status, detail, models } = service;
  if (detail) return <p className={`detail ${tones[status]}`}>{detail}</p>;
  if (models.length === 0 && lacksChatModel(service)) return <p className="detail wait">{noModelHint(service)}</p>;
  if (models.length > 0 || !isAsleep(service) || !isModelServer(service)) return null;
  return (
    <p className="detail off">
      Its models are listed once it has run: <code>discoverer start {name}</code>
    </p>
  );
}

function factsOf({ kind, version, url, models, actions, keyed, guarded, sources }: Service): string {
  return [
    [kind === "mcp" ? "MCP server" : kind, version].filter(Boolean).join(" "),
    url?.replace(/^https?:\/\//, ""),
    models.length > 0 && count(models.length, "model"),
    actions.length > 0 && count(actions.length, kind === "mcp" ? "tool" : "action"),
    keyed && "stored key",
    guarded && "guarded",
    sources?.includes("peer") && "on another machine",
  ]
    .filter(Boolean)
    .join(" · ");
}
