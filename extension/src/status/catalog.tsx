import type { Service } from "paperclip-discoverer";
import { useState } from "react";
import { count } from "../ui/parts.js";
import { ServiceList } from "../ui/services.js";
import { actionKey, takesAnyAction } from "./choices.js";
import type { Mode, Selection } from "./selection.js";

/** A model, an action or a tool. */
interface Item {
  name: string;
  note: string;
  description?: string;
  /** What a click opens. A model that cannot chat has nothing. */
  opens?: [Mode, string];
}

function itemsOf(service: Service, live: boolean): Item[] {
  const { name: owner, kind, status, models, actions } = service;
  // A server that is not running holds no model, whatever it said last.
  const isLoaded = ({ loaded }: Service["models"][number]) => loaded && live && status === "healthy";
  const noun = kind === "mcp" ? "tool" : "action";
  return [
    ...models.map((model): Item => ({
      name: model.name,
      note: isLoaded(model) ? "loaded" : model.type === "chat" ? "" : model.type,
      description: `${model.type} model`,
      opens: model.type === "chat" ? ["Chat", `${owner}/${model.name}`] : undefined,
    })),
    ...actions.map(({ name, description }): Item => ({ name, note: noun, description, opens: ["Action", actionKey(owner, name)] })),
    ...(takesAnyAction(service) ? [{ name: `any ${noun}`, note: "", opens: ["Action", actionKey(owner, "")] } satisfies Item] : []),
  ];
}

const shownAtFirst = 8;

function Items({ items, onOpen }: { items: Item[]; onOpen: Selection["open"] }) {
  const [all, setAll] = useState(false);
  if (items.length === 0) return null;
  // Loaded models always show. They are not moved to the front, which would move a button from under the user.
  const shown = all ? items : items.filter(({ note }, at) => at < shownAtFirst || note === "loaded");
  return (
    <ul className="chips">
      {shown.map(({ name, note, description, opens }) => {
        const props = { title: description, className: note === "loaded" ? "chip loaded" : "chip" };
        const content = [name, " ", note && <small key="note">{note}</small>];
        return (
          <li key={`${opens?.[0]} ${name}`}>
            {opens ? (
              <button type="button" {...props} onClick={() => onOpen(...opens)}>
                {content}
              </button>
            ) : (
              <span {...props}>{content}</span>
            )}
          </li>
        );
      })}
      {(all ? items.length > shownAtFirst : shown.length < items.length) && (
        <li key="more">
          <button type="button" className="small" aria-expanded={all} onClick={() => setAll(!all)}>
            {all ? "Fewer" : `${items.length - shown.length} more`}
          </button>
        </li>
      )}
    </ul>
  );
}

/** The services with their models and actions, and a filter over all three. While `live` is false, the list is the last one known. */
export function Catalog({ services, live, onOpen }: { services: Service[]; live: boolean; onOpen: Selection["open"] }) {
  const [filter, setFilter] = useState("");
  const words = filter.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = (...texts: (string | undefined)[]) => words.every((word) => texts.some((text) => text?.toLowerCase().includes(word)));
  const items = new Map(services.map((service) => [service, itemsOf(service, live).filter(({ name, description }) => matches(service.name, service.kind, name, description))]));
  const found = services.filter((service) => matches(service.name, service.kind) || items.get(service)?.length);
  const healthy = services.filter(({ status }) => status === "healthy").length;
  const models = services.reduce((sum, service) => sum + service.models.length, 0);
  return (
    <section className="card" aria-labelledby="services">
      <div className="row heading">
        <h2 id="services">Services</h2>
        <span className="facts">{!live ? "As last seen" : services.length > 0 && `${healthy} of ${services.length} healthy · ${count(models, "model")}`}</span>
      </div>
      <div className="filter">
        <input type="search" aria-label="Filter" placeholder="Filter services, models and tools" value={filter} onChange={(event) => setFilter(event.currentTarget.value)} />
      </div>
      {found.length === 0 && (services.length > 0 || !live) ? (
        <p className="empty" role="status">
          {services.length > 0 ? `Nothing matches “${filter}”.` : "None."}
        </p>
      ) : (
        <ServiceList services={found} live={live} renderExtra={(service) => <Items items={items.get(service) ?? []} onOpen={onOpen} />} />
      )}
    </section>
  );
}
