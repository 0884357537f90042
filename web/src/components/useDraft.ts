import { useState } from "preact/hooks";
import { UserError } from "../api/errors.ts";
import { findConflicts } from "../api/merge.ts";

/** The text fields of a form. Those that the user has not edited follow `current`. */
export function useDraft<Values extends Record<string, string>>(current: Values) {
  type Edits = { base: Partial<Values>; mine: Partial<Values> };
  const [{ base, mine }, setEdits] = useState<Edits>({ base: {}, mine: {} });
  const values: Values = { ...current, ...mine };

  function setValue(name: keyof Values, value: string) {
    setEdits((edits) => ({
      base: { [name]: current[name], ...edits.base },
      mine: { ...edits.mine, [name]: value },
    }));
  }

  /** Return the edited fields. Throw, once, if `latest` has another edit of one of them. */
  function resolveChanges(latest: Values): Partial<Values> {
    const conflicts = findConflicts(base, mine, latest);
    if (!conflicts.length) return mine;
    setEdits({ base: latest, mine });
    const messages = conflicts.map((name) => [
      name,
      `Someone else has changed this to “${latest[name]}”. Save again to replace it.`,
    ]);
    throw new UserError("", Object.fromEntries(messages));
  }

  return {
    values,
    setValue,
    resolveChanges,
    isEdited: Object.keys(mine).length > 0,
    discard: () => setEdits({ base: {}, mine: {} }),
    bindField: (name: keyof Values & string) => ({
      name,
      value: values[name] as string,
      onValue: (value: string) => setValue(name, value),
    }),
  };
}
