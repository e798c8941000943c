import type { Service } from "paperclip-discoverer";
import { PaperclipProvider, useServices } from "paperclip-discoverer/react";
import { createRoot } from "react-dom/client";
import { createRelayClient } from "../client.js";
import { linkToWorker } from "../link.js";
import { isLocal, isWebOrigin } from "../sites.js";
import { AgentDown, Brand, isSilent, Notice, Pill } from "../ui/parts.js";
import { ServiceList } from "../ui/services.js";
import { KeyGrant, OtherSites, ThisSite, ToolGrant, useSites } from "./consent.js";
import "./popup.css";

const { version } = chrome.runtime.getManifest();

function Reinstall({ children }: { children: string }) {
  return (
    <div className="card">
      <Notice title="Reinstall needed" command="discoverer extension install">
        {children}
      </Notice>
      <button type="button" className="reload" onClick={() => chrome.runtime.reload()}>
        Then reload the extension
      </button>
    </div>
  );
}

function Popup({ origin }: { origin: string | undefined }) {
  const { registry, services, error } = useServices();
  const sites = useSites();
  if (!sites) return null;
  const unpaired = error?.code === "FORBIDDEN";
  const configured = registry?.origins ?? [];
  const grantFor = (service: Service) => {
    if (origin === undefined || !(isLocal(origin) || origin in sites)) return null;
    if (service.guarded) return <ToolGrant origin={origin} service={service} sites={sites} />;
    return service.keyed && <KeyGrant origin={origin} service={service.name} sites={sites} />;
  };
  return (
    <main>
      <header className="row">
        <Brand />
        {registry && <Pill tone="good">connected</Pill>}
        {error && <Pill tone="bad">{unpaired ? "not paired" : isSilent(error) ? "not answering" : "offline"}</Pill>}
      </header>
      <ThisSite origin={origin} sites={sites} configured={configured} />
      {unpaired && <Reinstall>This extension is not paired with the agent that is running.</Reinstall>}
      {registry && registry.agent.version !== version && <Reinstall>{`The agent is version ${registry.agent.version}, and this extension ${version}.`}</Reinstall>}
      {(registry || (error && !unpaired)) && (
        <section className="card list" aria-label="Services">
          {registry ? <ServiceList services={services} renderExtra={grantFor} /> : error && <AgentDown error={error} />}
        </section>
      )}
      <OtherSites origin={origin} sites={sites} configured={configured} />
      {registry && (
        <footer className="row">
          <a href={registry.agent.url} target="_blank" rel="noreferrer">
            Open the status page
          </a>
          <span>v{version}</span>
        </footer>
      )}
    </main>
  );
}

void chrome.tabs.query({ active: true, currentWindow: true }).then(([tab]) => {
  const origin = URL.parse(tab?.url ?? "")?.origin ?? "";
  createRoot(document.body).render(
    <PaperclipProvider client={createRelayClient(linkToWorker).client}>
      <Popup origin={isWebOrigin(origin) ? origin : undefined} />
    </PaperclipProvider>,
  );
});
