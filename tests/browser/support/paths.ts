import { homedir } from "node:os";
import { join, resolve } from "node:path";

export const root = join(import.meta.dirname, "../../..");
export const binary = resolve(root, process.env.DISCOVERER_BIN ?? "bin/discoverer");
/** Where `make runtimes` and `make released` put their programs. */
export const cache = join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "discoverer");
export const fixture = (name: string) => join(import.meta.dirname, "../fixtures", name);
export const agentUrl = "http://127.0.0.1:22547";
