// Reads the JSON Schema of an action. A schema comes from a service, so it may be any JSON, and may refer to itself.
import RandExp from "randexp";
import { isObject, type JsonObject } from "./json.js";

/** One top-level field of a payload. */
export interface Field {
  name: string;
  required: boolean;
  type: string;
  description: string;
  /** The only values that it may have. */
  choices?: unknown[];
  /** Its other rules, in words. */
  rules: string[];
}

export const sampleText = "Discoverer finds the AI services on your machine, and gives them one address.";

/** The most schema nodes that one sample visits, and the most characters or items in one of its values. */
const maxNodes = 2000;
const maxSize = 10_000;
const maxDepth = 32;

const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
const objectOf = (value: unknown): JsonObject => (isObject(value) ? value : {});
const numberOf = (value: unknown) => (typeof value === "number" ? value : undefined);

class SchemaReader {
  readonly #root: unknown;
  #nodes = 0;

  constructor(root: unknown) {
    this.#root = root;
  }

  /** Merges `$ref` and `allOf` into the schema, and one branch of `anyOf` or `oneOf`. */
  flatten(node: unknown, depth = 0): JsonObject {
    this.#nodes++;
    if (this.#nodes > maxNodes || depth > maxDepth) return {};
    const { $ref, allOf, anyOf, oneOf, ...own } = objectOf(node);
    const branches = listOf(anyOf ?? oneOf).map(objectOf).filter(({ type }) => type !== "null");
    const alternative = branches.length > 0 && branches.every((branch) => "const" in branch) ? { enum: branches.map((branch) => branch.const) } : branches[0];
    const parts = [this.#resolve($ref), ...listOf(allOf), alternative].filter(Boolean).map((part) => this.flatten(part, depth + 1));
    return [...parts, own].reduce((all, part) => ({
      ...all,
      ...part,
      properties: { ...objectOf(all.properties), ...objectOf(part.properties) },
      required: [...listOf(all.required), ...listOf(part.required)],
    }));
  }

  #resolve(pointer: unknown): unknown {
    if (typeof pointer !== "string" || !pointer.startsWith("#")) return undefined;
    const keys = pointer.split("/").slice(1);
    return keys.reduce((node, key) => objectOf(node)[key.replaceAll("~1", "/").replaceAll("~0", "~")], this.#root);
  }

  /** A value that meets the schema. `index` makes the items of one array differ. */
  sample(node: unknown, name: string, depth = 0, index = 0): unknown {
    if (this.#nodes > maxNodes || depth > maxDepth) return null;
    const schema = this.flatten(node);
    const given = schema.const ?? schema.default ?? listOf(schema.examples)[index] ?? listOf(schema.enum)[index] ?? listOf(schema.enum)[0];
    if (given !== undefined) return given;
    switch (typeOf(schema)) {
      case "object": {
        const properties = objectOf(schema.properties);
        const names = listOf(schema.required).map(String);
        if (names.length === 0 && "text" in properties) names.push("text");
        return Object.fromEntries(names.map((key) => [key, this.sample(properties[key], key, depth + 1, index)]));
      }
      case "array": {
        const prefix = listOf(schema.prefixItems ?? schema.items);
        // One item shows the shape. Deeper down there is none, which ends a recursive schema.
        const length = Math.min(Math.max(numberOf(schema.minItems) ?? 0, prefix.length, depth <= 1 ? 1 : 0), numberOf(schema.maxItems) ?? maxSize, maxSize);
        return Array.from({ length }, (_, at) => this.sample(prefix[at] ?? schema.items, "", depth + 1, at));
      }
      case "integer":
      case "number":
        return sampleNumber(schema, index);
      case "boolean":
        return index > 0;
      case "null":
        return null;
      default:
        return sampleString(schema, name, index);
    }
  }
}

function typeOf({ type, properties, items }: JsonObject): string {
  const named = [type].flat().find((name) => typeof name === "string" && (name !== "null" || type === "null")) as string | undefined;
  return named ?? (Object.keys(objectOf(properties)).length > 0 ? "object" : items ? "array" : "any");
}

function sampleNumber(schema: JsonObject, index: number): number {
  const [above, below] = [numberOf(schema.exclusiveMinimum) ?? -Infinity, numberOf(schema.exclusiveMaximum) ?? Infinity];
  const [low, high] = [Math.max(numberOf(schema.minimum) ?? -Infinity, above), Math.min(numberOf(schema.maximum) ?? Infinity, below)];
  const step = numberOf(schema.multipleOf) ?? 1;
  const near = Math.ceil(Math.min(Math.max(1, low), high) / step) + index;
  const fitting = [near, near + 1, near - 1].map((steps) => steps * step).find((n) => n >= low && n <= high && n > above && n < below);
  return fitting ?? (low + high) / 2;
}

const formats = new Map([
  ["date", "2026-01-31"],
  ["date-time", "2026-01-31T12:00:00Z"],
  ["time", "12:00:00Z"],
  ["duration", "PT1H"],
  ["email", "ada@example.com"],
  ["hostname", "example.com"],
  ["ipv4", "192.0.2.1"],
  ["ipv6", "2001:db8::1"],
  ["uri", "https://example.com/"],
  ["url", "https://example.com/"],
  ["uuid", "123e4567-e89b-42d3-a456-426614174000"],
]);
const likelyValues = new Map([["text", sampleText], ["query", "Say hello."], ["language", "French"]]);

function sampleString({ format, pattern, minLength, maxLength }: JsonObject, name: string, index: number): string {
  const [min, max] = [Math.min(numberOf(minLength) ?? 0, maxSize), numberOf(maxLength) ?? maxSize];
  const known = formats.get(String(format)) ?? (typeof pattern === "string" ? matching(pattern, min) : undefined);
  return known ?? (likelyValues.get(name) ?? `${index || ""}example`).padEnd(min, "x").slice(0, max);
}

/** A short string that matches the pattern, and has `minLength` characters if it can. */
function matching(pattern: string, minLength: number): string | undefined {
  // Nested repeats multiply, so refuse a pattern whose shortest match could be huge.
  const repeats = [...pattern.matchAll(/\{(\d+)/g)].reduce((product, [, count]) => product * Math.max(Number(count), 1), 1);
  if (repeats > 100 * maxSize) return undefined;
  try {
    const generator = new RandExp(pattern);
    generator.randInt = (from) => from;
    const shortest = generator.gen();
    return shortest.padEnd(minLength, shortest.at(-1) ?? "a");
  } catch {
    return undefined; // not a pattern that JavaScript can read
  }
}

/** A valid payload, with the required fields only. */
export function samplePayload(schema: unknown): JsonObject {
  return objectOf(new SchemaReader(schema).sample(schema, ""));
}

const ruleLabels = { minimum: "≥", exclusiveMinimum: ">", maximum: "≤", exclusiveMaximum: "<", minLength: "length ≥", maxLength: "length ≤", minItems: "items ≥", maxItems: "items ≤", format: "format", pattern: "matches", default: "default" };

/** The payload's fields, the required ones first. */
export function fieldsOf(root: unknown): Field[] {
  const reader = new SchemaReader(root);
  const { properties, required } = reader.flatten(root);
  const mandatory = listOf(required).map(String);
  return [...new Set([...mandatory, ...Object.keys(objectOf(properties))])].map((name) => {
    const schema = reader.flatten(objectOf(properties)[name]);
    const type = typeOf(schema);
    const choices = "const" in schema ? [schema.const] : Array.isArray(schema.enum) ? schema.enum : type === "boolean" ? [false, true] : undefined;
    // Schema generators give every integer JavaScript's limits, which tell the user nothing.
    const stated = Object.entries(ruleLabels).filter(([key]) => key in schema && Math.abs(Number(schema[key])) !== Number.MAX_SAFE_INTEGER);
    return {
      name,
      required: mandatory.includes(name),
      type,
      description: typeof schema.description === "string" ? schema.description : "",
      choices,
      rules: stated.map(([key, label]) => `${label} ${typeof schema[key] === "string" ? schema[key] : JSON.stringify(schema[key])}`),
    };
  });
}
