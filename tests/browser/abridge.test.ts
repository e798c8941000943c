import { expect, test, vi } from "vitest";
import { abridge, previewOf } from "../../extension/src/status/abridge.js";
import { chatSnippets } from "../../extension/src/status/snippets.js";

test("abridged code has no half of an emoji", () => {
  const code = `a${"😀".repeat(5000)}a`;
  expect(abridge(code)).toEqual([`a${"😀".repeat(999)}`, `${"😀".repeat(999)}a`]);
});

test.each([1, 40, 999, 3000, 7000])("a chat's preview shows what its whole code would, with messages of %i characters", (size) => {
  vi.stubGlobal("location", { origin: "http://127.0.0.1:22547" });
  const shown = (snippets: Record<string, () => string>) => Object.values(snippets).map((generate) => abridge(generate()) ?? generate());
  for (const length of [1, 2, 3, 7, 8, 9, 151, 2000]) {
    const call = { model: "m", messages: Array.from({ length }, (_, n) => ({ role: "user", content: String(n).padEnd(size, ".") })) };
    expect(shown(chatSnippets(previewOf(call)))).toEqual(shown(chatSnippets(call)));
    expect(previewOf(call).messages.length).toBeLessThanOrEqual(2 * Math.ceil(3000 / size));
  }
});
