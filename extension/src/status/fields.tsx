import { useId, useLayoutEffect, useRef } from "react";
import { type JsonObject, parseExact } from "./json.js";
import type { Field } from "./schema.js";

/** A value as its input shows it. A string field has the string itself, and any other has JSON. */
function textOf({ type, choices }: Field, value: unknown): string {
  return typeof value === "string" && !choices && (type === "string" || type === "any") ? value : JSON.stringify(value);
}

/** The value of an input's text, or nothing if the field needs JSON and the text is not valid. An empty input leaves an optional field out. */
function parseField({ type, choices, required }: Field, text: string): { value: unknown } | undefined {
  if (!choices && (type === "string" || type === "any")) return { value: text || required ? text : undefined };
  try {
    return { value: text.trim() ? parseExact(text) : undefined };
  } catch {
    return undefined;
  }
}

/** What the user has typed, by field name. It is kept apart from the payload, since half of a number or of a list is no value yet. */
export type Drafts = ReadonlyMap<string, string>;

export const hasInvalidDraft = (fields: Field[], drafts: Drafts) => fields.some((field) => !parseField(field, drafts.get(field.name) ?? ""));

type Input = HTMLInputElement & HTMLTextAreaElement & HTMLSelectElement;

function FieldInput({ field, text, onChange }: { field: Field; text: string; onChange: (text: string) => void }) {
  const { name, type, required, choices, description, rules } = field;
  const id = useId();
  const ref = useRef<Input>(null);
  const isNumber = type === "number" || type === "integer";
  const problem = parseField(field, text) ? "" : isNumber ? "Enter a number, such as 12 or 0.5." : "Enter this value as JSON.";
  useLayoutEffect(() => ref.current?.setCustomValidity(problem));
  const props = {
    id,
    ref,
    value: text,
    "aria-describedby": `${id}-about`,
    onChange: ({ currentTarget }: { currentTarget: { value: string } }) => onChange(currentTarget.value),
  };
  const options = choices?.map((choice) => ({ json: JSON.stringify(choice), label: typeof choice === "string" ? choice : JSON.stringify(choice) }));
  return (
    <div className="field">
      <div className="row">
        <label htmlFor={id}>{name}</label>
        <span className="facts" id={`${id}-about`}>
          {[type !== "any" && type, ...rules, required ? "required" : "optional"].filter(Boolean).join(" · ")}
        </span>
      </div>
      {options ? (
        <select {...props}>
          {(!required || !text) && <option value="">Not set</option>}
          {text && !options.some(({ json }) => json === text) && <option value={text}>{text} (not allowed)</option>}
          {options.map(({ json, label }) => (
            <option key={json} value={json}>
              {label}
            </option>
          ))}
        </select>
      ) : isNumber ? (
        <input {...props} autoComplete="off" />
      ) : (
        <textarea {...props} rows={1} spellCheck={false} className={type === "array" || type === "object" ? "json" : undefined} />
      )}
      {description && <p className="facts">{description}</p>}
    </div>
  );
}

interface FieldsProps {
  fields: Field[];
  payload: JsonObject;
  drafts: Drafts;
  onChange: (payload: JsonObject, drafts: Drafts) => void;
}

/** An input for each field of a schema. Fields of the payload that the schema does not name are kept, and listed. */
export function Fields({ fields, payload, drafts, onChange }: FieldsProps) {
  const names = new Set(fields.map(({ name }) => name));
  const others = Object.keys(payload).filter((key) => !names.has(key));

  function edit(field: Field, text: string): void {
    const parsed = parseField(field, text);
    onChange(parsed ? { ...payload, [field.name]: parsed.value } : payload, new Map(drafts).set(field.name, text));
  }

  return (
    <>
      {fields.map((field) => (
        <FieldInput
          key={field.name}
          field={field}
          text={drafts.get(field.name) ?? (Object.hasOwn(payload, field.name) ? textOf(field, payload[field.name]) : "")}
          onChange={(text) => edit(field, text)}
        />
      ))}
      {others.length > 0 && <p className="facts">Also sent, from the JSON: {others.join(", ")}</p>}
    </>
  );
}
