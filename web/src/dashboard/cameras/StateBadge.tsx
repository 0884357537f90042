import type { Camera } from "../../api/types.ts";
import { formatLabel } from "../../format.ts";

const TONES: Record<Camera["state"], string> = {
  streaming: "success",
  connecting: "accent",
  retrying: "danger",
  unusable: "danger",
  timetable_expired: "danger",
  paused: "",
};

export const isFailingState = (state: Camera["state"]) => TONES[state] === "danger";

/** Pass no `state` when the last known one may be out of date. */
export function StateBadge({ state }: { state?: Camera["state"] }) {
  return (
    <span class={`badge nowrap ${state ? TONES[state] : ""}`}>
      {state ? formatLabel(state) : "Not known"}
    </span>
  );
}
