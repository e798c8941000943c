import { type ChatMessage, useChat } from "paperclip-discoverer/react";
import { type SyntheticEvent, useState } from "react";
import { promptOf } from "../../../sdk/src/react/conversation.js";
import { qualifiedModel } from "../../../sdk/src/replies.js";
import { previewOf } from "./abridge.js";
import type { ModelChoice } from "./choices.js";
import { Code, type Language } from "./code.js";
import { Alert, Button, submitOnEnter } from "./controls.js";
import { type ChatCall, chatCommand, chatSnippets } from "./snippets.js";
import { Transcript } from "./transcript.js";

/** The model that wrote the last message, if that is a reply. */
function lastModel(messages: ChatMessage[]): string | undefined {
  const { service = "", model = "" } = messages.at(-1) ?? {};
  return qualifiedModel({ service, model });
}

/** The call that Send would make with `draft`. With no draft, the last call that was made. */
function callOf(messages: ChatMessage[], draft: string, model: string | undefined): ChatCall {
  const at = messages.findLastIndex(({ role }) => role === "user");
  const last = messages[at];
  if (draft.trim() || !last) return { model, messages: promptOf([...messages, { role: "user", content: draft.trim() ? draft : "Hello" }]) };
  return { model, messages: promptOf([...messages.slice(0, at), { ...last, failed: false }]) };
}

/** It stays mounted while it is not `shown`, and so keeps the conversation. */
export function TryChat({ model, language, shown }: { model: ModelChoice | undefined; language: Language; shown: boolean }) {
  const { messages, send, retry, stop, reset, loading, error, status, hint } = useChat({ model: model?.name });
  const [text, setText] = useState("");
  // `useChat` stays with the model that answered only if none was named, and the snippet must name the same one.
  const [askedDefault, setAskedDefault] = useState(true);
  if (!shown) return null;
  const nextModel = model?.name ?? (askedDefault ? lastModel(messages) : undefined);
  const call = callOf(messages, text, nextModel);
  const canSend = !model?.denial && text.trim() !== "";

  function submit(event: SyntheticEvent) {
    event.preventDefault();
    if (!canSend) return;
    setAskedDefault(!model);
    void send(text);
    setText("");
  }

  function askAgain() {
    setAskedDefault(!model);
    void retry();
  }

  return (
    <>
      <form className="try" onSubmit={submit}>
        {messages.length > 0 && <Transcript messages={messages} loading={loading} />}
        <Alert>{error?.message}</Alert>
        {model?.denial ? <p className="detail wait">{model.denial} Run the line below in a terminal.</p> : status === "no-service" && !error && <p className="detail wait">{hint}</p>}
        <textarea aria-label="Message" placeholder="Ask something…" rows={1} value={text} onChange={(event) => setText(event.currentTarget.value)} onKeyDown={submitOnEnter} />
        <div className="buttons">
          <Button enabled={canSend}>Send</Button>
          <Button enabled={loading} onClick={stop}>
            Stop
          </Button>
          <Button enabled={!loading && messages.length > 0 && !model?.denial} onClick={askAgain}>
            Retry
          </Button>
          <Button enabled={messages.length > 0} onClick={reset}>
            New chat
          </Button>
        </div>
      </form>
      {model?.denial ? (
        <Code language={language} snippets={chatCommand(model.name, text.trim() ? text : "Hello")} />
      ) : (
        <Code language={language} snippets={chatSnippets(call)} preview={chatSnippets(previewOf(call))} />
      )}
    </>
  );
}
