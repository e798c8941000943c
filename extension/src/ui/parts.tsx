// Small pieces that the status page and the popup share.
import { type ReactNode, useEffect, useState } from "react";
import { agentSilent, type PaperclipError } from "../../../sdk/src/errors.js";

export function Brand() {
  return (
    <h1 className="brand">
      <svg viewBox="0 0 32 32" aria-hidden="true">
        <rect width="32" height="32" rx="8" />
        <path d="M21 10.5v10a5 5 0 0 1-10 0V9a3.4 3.4 0 0 1 6.8 0v11a1.7 1.7 0 0 1-3.4 0v-9" transform="rotate(35 16 16)" />
      </svg>
      Discoverer
    </h1>
  );
}

export type Tone = "good" | "wait" | "bad" | "off";

export function Pill({ tone, children }: { tone: Tone; children: ReactNode }) {
  return <span className={`pill ${tone}`}>{children}</span>;
}

export function CopyButton({ getText }: { getText: () => string }) {
  const [label, setLabel] = useState("Copy");
  useEffect(() => {
    const timer = setTimeout(() => setLabel("Copy"), 1500);
    return () => clearTimeout(timer);
  }, [label]);
  async function copy() {
    try {
      await navigator.clipboard.writeText(getText());
      setLabel("Copied");
    } catch {
      setLabel("Not allowed"); // also outside a secure context, which has no clipboard
    }
  }
  return (
    <button type="button" className="small" aria-live="polite" onClick={() => void copy()}>
      {label}
    </button>
  );
}

export function Command({ children }: { children: string }) {
  return (
    <div className="command">
      <code>{children}</code>
      <CopyButton getText={() => children} />
    </div>
  );
}

/** A problem, and the command that fixes it. */
export function Notice({ title, command, children }: { title: string; command?: string; children: ReactNode }) {
  return (
    <div className="notice" role="status">
      <h3>{title}</h3>
      <p>{children}</p>
      {command && <Command>{command}</Command>}
    </div>
  );
}

/** Whether the agent's port is open but nothing answers on it. */
export const isSilent = ({ message }: PaperclipError) => message === agentSilent().message;

/** Why the agent cannot be reached. `children` add to the advice for an agent that is not running. */
export function AgentDown({ error, children }: { error: PaperclipError; children?: ReactNode }) {
  return isSilent(error) ? (
    <Notice title="The agent is not answering" command="discoverer doctor">
      It may be suspended, for example by Ctrl-Z. Your services appear here again when it resumes.
    </Notice>
  ) : (
    <Notice title="The agent is not running" command="discoverer up">
      Start it, and your services appear here by themselves. {children}
    </Notice>
  );
}

export const count = (n: number, noun: string) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
