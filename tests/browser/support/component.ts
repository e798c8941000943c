import { join } from "node:path";
import { build } from "esbuild";
import type { Page } from "playwright-core";
import ts from "typescript";
import { root } from "./paths.js";

/** A script that renders a module's default export, under StrictMode and in that build of React. */
export async function bundleComponent(source: string, mode: "development" | "production"): Promise<string> {
  const main = `import { createElement, StrictMode } from "react";
    import { createRoot } from "react-dom/client";
    import Component from "component";
    createRoot(document.body.appendChild(document.createElement("main"))).render(createElement(StrictMode, null, createElement(Component)));`;
  const { outputFiles } = await build({
    stdin: { contents: main, resolveDir: root },
    bundle: true,
    write: false,
    jsx: "automatic",
    define: { "process.env.NODE_ENV": JSON.stringify(mode) },
    plugins: [
      {
        name: "component",
        setup(bundler) {
          bundler.onResolve({ filter: /^component$/ }, ({ path }) => ({ path, namespace: "component" }));
          bundler.onLoad({ filter: /./, namespace: "component" }, () => ({ contents: source, loader: "tsx", resolveDir: root }));
        },
      },
    ],
  });
  return outputFiles[0]!.text;
}

export async function mountComponent(page: Page, source: string): Promise<void> {
  await page.addScriptTag({ content: await bundleComponent(source, "development") });
}

/** What strict TypeScript says of these modules. */
export function typeErrors(sources: string[]): string {
  const files = new Map(sources.map((source, at) => [join(root, `pasted-${at}.tsx`), source]));
  const { options } = ts.parseJsonConfigFileContent(JSON.parse(ts.sys.readFile(join(root, "tsconfig.json"))!), ts.sys, root);
  const host = ts.createCompilerHost(options);
  host.readFile = (name) => files.get(name) ?? ts.sys.readFile(name);
  const program = ts.createProgram([...files.keys()], options, host);
  return ts.formatDiagnostics([...files.keys()].flatMap((name) => ts.getPreEmitDiagnostics(program, program.getSourceFile(name))), host);
}
