import type { AgentStep, Ending as Reason } from "paperclip-discoverer";
import { memo } from "react";
import { Ending } from "./Ending";

const Step = memo(function Step({ step }: { step: AgentStep }) {
  return (
    <li className={step.type}>
      {step.type === "tool" ? `${step.toolName}(${JSON.stringify(step.toolInput)})` : step.content}
      {step.type === "response" && <span className="note">{step.model}</span>}
    </li>
  );
});

/** The steps of a run of `useAgent`, and how it ended. */
export function Steps({ steps, ending, empty }: { steps: AgentStep[]; ending: Reason | undefined; empty: string }) {
  return (
    <>
      <div className="output log">
        <ol data-empty={empty}>
          {steps.map((step, at) => (
            <Step key={at} step={step} />
          ))}
        </ol>
      </div>
      <Ending ending={ending} />
    </>
  );
}
