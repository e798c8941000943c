import { expect, test } from "vitest";
import { encodeText } from "../src/encode.js";

test.each(["", "a", "é", "好", "😀", "\ud83d", "\ude00", "\ud83d😀"])("text is encoded as by TextEncoder, wherever a slice ends in %j", (unit) => {
  for (const prefix of ["", "a", "aa"]) {
    const text = prefix + unit.repeat(140_000);
    expect(Buffer.compare(encodeText(text), new TextEncoder().encode(text))).toBe(0);
  }
});
