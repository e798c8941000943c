import { useState } from "react";
import { Switch, useFocusRequest } from "./controls.js";
import { hasRawJson } from "./json.js";
import type { Mode, Selection } from "./selection.js";
import { TryAction } from "./try-action.js";
import { TryChat } from "./try-chat.js";

interface PickerProps {
  label: string;
  options: { value: string; text: string }[];
  picked: { value: string; text: string };
  onChange: (value: string) => void;
}

/** A list in which the picked option stays, and is marked, when it is no longer offered. */
function Picker({ label, options, picked, onChange }: PickerProps) {
  const all = options.some(({ value }) => value === picked.value) ? options : [{ ...picked, text: `${picked.text} (not listed now)` }, ...options];
  return (
    <div className="picker">
      <select aria-label={label} value={picked.value} onChange={(event) => onChange(event.currentTarget.value)}>
        {all.map(({ value, text }) => (
          <option key={value} value={value}>
            {text}
          </option>
        ))}
      </select>
    </div>
  );
}

/** A box to try a chat or an action, and the code that does the same. */
export function Playground({ selection }: { selection: Selection }) {
  const { mode, models, model, actions, action, forms, pin } = selection;
  const ref = useFocusRequest(selection.focusRequest);
  const [picked, pick] = useState("React");
  const modelOption = (name: string) => ({ value: name, text: name || "Default model" });
  return (
    <section ref={ref} className="card" aria-labelledby="try" onFocus={pin} onInput={pin} onClick={pin}>
      <div className="row heading">
        <h2 id="try">Try it</h2>
        <Switch label="Kind of call" options={["Chat", "Action"]} value={mode} onChange={(next) => selection.setMode(next as Mode)} />
      </div>
      {mode === "Chat" && <Picker label="Model" options={["", ...models.map(({ name }) => name)].map(modelOption)} picked={modelOption(model?.name ?? "")} onChange={selection.pickModel} />}
      {mode === "Action" && action && (
        <Picker label="Action" options={actions.map(({ key, label }) => ({ value: key, text: label }))} picked={{ value: action.key, text: action.label }} onChange={selection.pickAction} />
      )}
      {mode === "Action" && !action && <p className="empty">No service has an action yet.</p>}
      <TryChat model={model} language={{ picked, pick }} shown={mode === "Chat"} />
      {mode === "Action" && action && !hasRawJson && (
        <p className="empty">
          Trying an action needs Chrome 114, Firefox 135, Safari 18.4 or later, which keep long numbers exact. Update this browser, or use <code>discoverer call</code>.
        </p>
      )}
      {hasRawJson && forms.map((choice) => <TryAction key={choice.key} choice={choice} language={{ picked, pick }} shown={mode === "Action" && choice === action} />)}
    </section>
  );
}
