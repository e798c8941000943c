import { type SyntheticEvent, useMemo, useRef, useState } from "react";
import { messageOf } from "../../../sdk/src/errors.js";
import { type ActionChoice, firstPayload } from "./choices.js";
import { Code, type Language } from "./code.js";
import { Alert, Button, duration, Switch } from "./controls.js";
import { type Drafts, Fields, hasInvalidDraft } from "./fields.js";
import { parsePayload, pretty, tryParsePayload } from "./json.js";
import { type Outcome, useActionCall } from "./run-action.js";
import { fieldsOf } from "./schema.js";
import { actionSnippets } from "./snippets.js";

function Result({ outcome }: { outcome: Outcome }) {
  if (outcome.state === "running") return <p className="facts">Running…</p>;
  if (outcome.state === "stopped") return <p className="detail wait">Stopped. The action may have run.</p>;
  // That the agent is down is shown at the top, for as long as it is true.
  if (outcome.state === "failed") return outcome.notSent ? <p className="facts">Not sent: the agent could not be reached.</p> : <Alert>{outcome.message}</Alert>;
  if (outcome.state !== "done") return null;
  return (
    <>
      <pre className="result" tabIndex={0}>
        {outcome.text}
      </pre>
      <p className="facts">{[outcome.service, outcome.model, duration(outcome.ms)].filter(Boolean).join(" · ")}</p>
    </>
  );
}

/** The form for one action. It stays mounted while it is not `shown`, and so keeps its input, its running call and its result. */
export function TryAction({ choice, language, shown }: { choice: ActionChoice; language: Language; shown: boolean }) {
  const { service, schema, denial, description } = choice;
  const { outcome, run, stop } = useActionCall();
  const [action, setAction] = useState(choice.action);
  const [text, setText] = useState(() => pretty(firstPayload(choice)));
  const [drafts, setDrafts] = useState<Drafts>(new Map());
  const fields = useMemo(() => fieldsOf(schema), [schema]);
  const [view, setView] = useState(fields.length > 0 ? "Form" : "JSON");
  const [syntaxError, setSyntaxError] = useState("");
  const payload = useMemo(() => tryParsePayload(text), [text]);
  const form = useRef<HTMLFormElement>(null);
  if (!shown) return null;
  const running = outcome.state === "running";
  const complete = action && payload && !hasInvalidDraft(fields, drafts);

  /** An edit of the JSON replaces what was typed in the form. */
  function edit(json: string, typed: Drafts = new Map()) {
    setText(json);
    setDrafts(typed);
  }

  /** Reports whether the text is a payload, and shows why if it is not. */
  function check(): boolean {
    try {
      parsePayload(text);
      setSyntaxError("");
      return true;
    } catch (failure) {
      setSyntaxError(`The payload is not valid JSON: ${messageOf(failure)}`);
      return false;
    }
  }

  /** Stays in a view whose text is not valid yet, because the other could not show it. */
  function switchView(next: string) {
    if (check() && (view === "JSON" || form.current?.reportValidity())) setView(next);
  }

  function submit(event: SyntheticEvent) {
    event.preventDefault();
    if (!denial && !running && check()) void run(service, action, text);
  }

  return (
    <>
      <form ref={form} className="try" onSubmit={submit}>
        {(description || fields.length > 0) && (
          <div className="row top">
            <p className="facts about">{description}</p>
            {fields.length > 0 && <Switch label="Payload as" options={["Form", "JSON"]} value={view} onChange={switchView} />}
          </div>
        )}
        {!choice.action && <input aria-label="Action name" placeholder="Action name" required value={action} onChange={(event) => setAction(event.currentTarget.value)} />}
        {view === "Form" && payload && fields.length > 0 ? (
          <Fields fields={fields} payload={payload} drafts={drafts} onChange={(changed, typed) => edit(pretty(changed), typed)} />
        ) : (
          <textarea aria-label="Payload" className="json" rows={4} spellCheck={false} value={text} onChange={(event) => edit(event.currentTarget.value)} />
        )}
        {denial ? (
          <p className="detail wait">{denial} Run the line below in a terminal.</p>
        ) : (
          <div className="buttons">
            <Button enabled={!running}>Run</Button>
            <Button enabled={running} onClick={stop}>
              Stop
            </Button>
          </div>
        )}
        <Alert>{syntaxError}</Alert>
        <div className="outcome" role="status">
          <Result outcome={outcome} />
        </div>
      </form>
      <Code language={language} snippets={complete ? actionSnippets({ service, action, payload }, denial !== undefined) : undefined} missing={action ? "The payload is not valid JSON yet." : "Enter the action's name."} />
    </>
  );
}
