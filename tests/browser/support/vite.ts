import { join } from "node:path";
import { expect, inject } from "vitest";
import { type Agent, isUp, Process } from "./machine.js";
import { root } from "./paths.js";

export const viteSite = "http://localhost:5173";

/** Runs the example app's own Vite config, as `vite` or as `vite preview` of the built app. */
export async function startVite(agent: Agent, mode: "dev" | "preview", ...flags: string[]): Promise<void> {
  const args = [join(root, "node_modules/vite/bin/vite.js"), mode, "--port", "5173", "--strictPort", ...flags];
  if (mode === "preview") args.push("--outDir", join(inject("built"), "app"));
  new Process(process.execPath, args, { ...agent.env, NODE_ENV: "development" }, join(root, "examples/react-app"));
  await expect.poll(() => isUp(viteSite)).toBe(true);
}
