import { useChat } from "paperclip-discoverer/react";
import { Prompt } from "./Prompt";
import { Transcript } from "./Transcript";

export function Chat() {
  const { messages, send, retry, stop, reset, loading, error, status, hint } = useChat();
  return (
    <section aria-label="Chat">
      <h2>
        Chat <code>useChat</code>
      </h2>
      <Transcript messages={messages} />
      {error ? <p role="alert">{error.message}</p> : status === "no-service" && <p className="note warning">{hint}</p>}
      {messages.length > 0 && (
        <div className="buttons">
          <button className="small" disabled={loading} onClick={() => void retry()}>
            Retry
          </button>
          <button className="small" onClick={reset}>
            New chat
          </button>
        </div>
      )}
      <Prompt label="Message" action="Send" clears loading={loading} onSubmit={send} onStop={stop} />
    </section>
  );
}
