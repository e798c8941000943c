// The extension's worker: it decides which pages may use the agent, and carries their calls.
import { createRelayClient } from "../client.js";
import type { Change } from "../sites.js";
import { Badge } from "./badge.js";
import { Connection } from "./connection.js";
import { Consent } from "./consent.js";
import { Relay } from "./relay.js";

/** The connected pages. One that loses its grant has its badge cleared. */
const pages = new Map<Connection, { tabId: number; origin: string }>();

const consent: Consent = new Consent(() => {
  relay.enforce();
  for (const { tabId, origin } of pages.values()) if (!consent.grantOf(origin)) badge.clear(tabId);
});
const relay = new Relay(consent);
const { client } = createRelayClient((post) => {
  const { receive } = relay.attach({ origin: "", post });
  return (message) => void receive(message);
});
const badge = new Badge(() => client.services({ timeout: 5000 }));

/** A port's origin, as the browser reports it. A frame and an opaque origin count as "null", which nothing allows. */
function originOf({ origin, frameId }: chrome.runtime.MessageSender = {}): string {
  if (origin === location.origin) return "";
  return (frameId === 0 && origin) || "null";
}

chrome.runtime.onConnect.addListener((port) => {
  const page = { tabId: port.sender?.tab?.id ?? -1, origin: originOf(port.sender) };
  const connection = new Connection(port, (message) => void receive(message).catch(drop));
  const { receive, detach } = relay.attach({
    origin: page.origin,
    post: (message) => connection.post(message),
    onActivity: page.origin ? badge.follow(page.tabId) : undefined,
  });
  const drop = () => {
    void chrome.runtime.lastError; // a page that went into the back/forward cache is no error
    pages.delete(connection);
    detach();
    connection.close();
  };
  pages.set(connection, page);
  port.onDisconnect.addListener(drop);
});

addEventListener("message", ({ data: ticket, ports: [channel] }) => {
  if (channel) for (const connection of pages.keys()) connection.redeem(ticket, channel);
});

chrome.runtime.onMessage.addListener((change: Change, sender, reply) => {
  if (originOf(sender) !== "") return false;
  void consent.update(change).finally(reply);
  return true;
});

// Chrome forgets registered scripts at an update, and the user can take a permission away in its own settings.
for (const event of [chrome.runtime.onInstalled, chrome.permissions.onAdded, chrome.permissions.onRemoved]) {
  event.addListener(() => void consent.update());
}
