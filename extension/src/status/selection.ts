import type { Registry } from "paperclip-discoverer";
import { useMemo, useState } from "react";
import { type ActionChoice, actionChoices, modelChoices } from "./choices.js";

export type Mode = "Chat" | "Action";

/**
 * What the playground shows. Until the user touches it, it follows the registry. From then on only the user changes
 * it: a service that appears or goes, or a restart of the agent, leaves it as it is.
 */
export function useSelection(registry: Registry | null) {
  const [models, actions] = useMemo(() => (registry ? [modelChoices(registry), actionChoices(registry)] : [[], []]), [registry]);
  const [pickedMode, setMode] = useState<Mode>();
  const [modelName, setModelName] = useState("");
  /** The actions that the user has opened, each as it was then. The last is the present one. */
  const [opened, setOpened] = useState<ActionChoice[]>([]);
  const [focusRequest, setFocusRequest] = useState(0);

  const mode = pickedMode ?? (models.length === 0 && actions.length > 0 ? "Action" : "Chat");
  const listed = (key: string) => actions.find((choice) => choice.key === key);
  const forms = opened.length > 0 ? opened.map((choice) => listed(choice.key) ?? choice) : actions.slice(0, 1);
  const action = forms.at(-1);

  function pickAction(key: string): void {
    const choice = listed(key) ?? forms.find((form) => form.key === key);
    if (choice) setOpened([...opened.filter((other) => other.key !== key), choice]);
  }

  return {
    models,
    actions,
    mode,
    model: modelName ? (models.find(({ name }) => name === modelName) ?? { name: modelName }) : undefined,
    action,
    forms,
    focusRequest,
    setMode,
    pickModel: setModelName,
    pickAction,
    /** Stops following the registry. */
    pin: () => {
      setMode((picked) => picked ?? mode);
      if (mode === "Action") setOpened((all) => (all.length > 0 ? all : forms));
    },
    /** Shows a model or an action, and moves the focus to its input. */
    open: (next: Mode, nameOrKey: string) => {
      setMode(next);
      if (next === "Chat") setModelName(nameOrKey);
      else pickAction(nameOrKey);
      setFocusRequest(focusRequest + 1);
    },
  };
}

export type Selection = ReturnType<typeof useSelection>;
