import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createSecureServer } from "node:https";
import { join } from "node:path";
import express from "express";
import { inject, onTestFinished } from "vitest";

export const localSite = "http://localhost:5180";
/** Chromium is told that this name is ours, and that its port is on the public internet. */
export const publicSite = "https://app.example:8443";
export const otherPublicSite = "https://app.example:8444";

/** A query that gives a page a strict content security policy. */
export const strictCsp = "csp=default-src 'none'; script-src 'self'; connect-src 'self'; require-trusted-types-for 'script'";

/**
 * Serves the same pages on a loopback origin and on two public ones: the built example app at /,
 * and the SDK as `kit` at /kit. Any other path answers with HTML and 200, as a dev server does.
 */
export async function serveSites(): Promise<{ requests: string[] }> {
  const built = inject("built");
  const requests: string[] = [];
  const page = '<!doctype html><link rel="icon" href="data:,"><script src="/kit.js"></script>';
  const app = express()
    .use((request, response, next) => {
      requests.push(`${request.method} ${request.url}`);
      if (typeof request.query.csp === "string") response.set("content-security-policy", request.query.csp);
      if ("isolated" in request.query) response.set({ "cross-origin-opener-policy": "same-origin", "cross-origin-embedder-policy": "require-corp" });
      next();
    })
    .get("/kit.js", (_, response) => response.sendFile("kit.js", { root: built }))
    .use(express.static(join(built, "app")))
    .all("/echo", express.raw({ type: () => true }), ({ method, url, headers, body }, response) => void response.json({ method, url, headers, body: String(body) }))
    .use((_, response) => void response.send(page));

  const keys = { key: readFileSync(join(built, "key.pem")), cert: readFileSync(join(built, "cert.pem")) };
  for (const site of [localSite, publicSite, otherPublicSite]) {
    const server = site.startsWith("https") ? createSecureServer(keys, app) : createServer(app);
    await once(server.listen(Number(new URL(site).port), "127.0.0.1"), "listening");
    onTestFinished(async () => {
      const closed = once(server.close(), "close");
      server.closeAllConnections();
      await closed;
    });
  }
  return { requests };
}
