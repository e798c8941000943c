import type { ChatMessage } from "paperclip-discoverer/react";
import { memo } from "react";
import { count } from "../ui/parts.js";

const endings: Record<string, string> = { stop: "complete", length: "cut off at the token limit", refused: "the model refused to go on", stopped: "stopped by you", error: "broke off" };

const Message = memo(function Message({ message }: { message: ChatMessage }) {
  const { role, content, reasoning, failed, ending, service, model, usage } = message;
  const facts = [[service, model].filter(Boolean).join("/"), usage?.completion_tokens && count(usage.completion_tokens, "token"), ending && (endings[ending] ?? `ended early: ${ending}`)];
  const note = failed ? "Failed, and left out of the chat" : facts.filter(Boolean).join(" · ");
  return (
    <li className={role}>
      {(content || reasoning || !ending) && (
        <div className="bubble">
          {reasoning && <p className="facts">{reasoning}</p>}
          {content || (!ending && "…")}
        </div>
      )}
      {note && <p className={`note ${failed || ending === "error" ? "bad" : ending && ending !== "stop" ? "wait" : "off"}`}>{note}</p>}
    </li>
  );
});

/** A full group of messages is not rendered again, nor laid out while it is out of view. So a turn costs the same in a long chat. */
const groupSize = 20;

const Group = memo(
  function Group({ messages }: { messages: ChatMessage[] }) {
    return (
      <ol>
        {messages.map((message) => (
          <Message key={message.id} message={message} />
        ))}
      </ol>
    );
  },
  (before, after) => before.messages.length === after.messages.length && before.messages.every((message, at) => message === after.messages[at]),
);

export function Transcript({ messages, loading }: { messages: ChatMessage[]; loading: boolean }) {
  const groups = Array.from({ length: Math.ceil(messages.length / groupSize) }, (_, at) => messages.slice(at * groupSize, (at + 1) * groupSize));
  return (
    <div className="transcript" role="log" tabIndex={0} aria-label="Conversation" aria-busy={loading}>
      <div>
        {groups.map((group, at) => (
          <Group key={at} messages={group} />
        ))}
      </div>
    </div>
  );
}
