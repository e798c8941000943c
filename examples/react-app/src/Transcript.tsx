import type { ChatMessage } from "paperclip-discoverer/react";
import { memo } from "react";
import { Ending } from "./Ending";

// Only the message that is streaming changes, so the others render once.
const Message = memo(function Message({ message: { role, content, reasoning, model, ending, failed } }: { message: ChatMessage }) {
  return (
    <li className={failed ? `${role} failed` : role}>
      <div>
        {reasoning && <small>{reasoning}</small>}
        {content || (!ending && "…")}
      </div>
      {model && <span className="note">{model}</span>}
      {failed && <span className="note">Failed, and left out of the chat.</span>}
      <Ending ending={ending} />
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

export function Transcript({ messages }: { messages: ChatMessage[] }) {
  const groups = Array.from({ length: Math.ceil(messages.length / groupSize) }, (_, at) => messages.slice(at * groupSize, (at + 1) * groupSize));
  return (
    <div className="output log">
      <div data-empty="Replies stream in as the model writes them.">
        {groups.map((group, at) => (
          <Group key={at} messages={group} />
        ))}
      </div>
    </div>
  );
}
