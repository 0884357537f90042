import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Lesson, Teaching } from "../api/types.ts";
import type { ChartBand } from "../charts/model.ts";

export interface Session {
  canTeach: boolean;
  isAdmin: boolean;
  teaching: Teaching;
}

export const SessionContext = createContext<Session | null>(null);

/** Only for components inside the signed-in part of `App`. */
export const useSession = () => useContext(SessionContext) as Session;

export function getStageLabel({ stages }: Teaching, stage: string | null): string {
  if (stage === null || stage === "unmarked") return "No stage";
  return stages[stage]?.label ?? stage;
}

/** Return each marked stage's time range, clipped to the lesson. */
export function listStageBands({ marks, start, end }: Lesson, teaching: Teaching): ChartBand[] {
  return marks.flatMap((mark, index) => {
    const band = {
      start: Math.max(mark.start, start),
      end: Math.min(marks[index + 1]?.start ?? end, end),
      label: getStageLabel(teaching, mark.stage),
    };
    return mark.stage !== null && band.start < band.end ? band : [];
  });
}
