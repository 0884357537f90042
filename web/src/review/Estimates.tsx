import { useState } from "preact/hooks";
import { Button } from "../components/Button.tsx";
import { Card } from "../components/layout.tsx";
import { formatCount, formatLabel, formatPercent } from "../format.ts";
import { type EstimateRow, type Outputs, type Progress, requestJson } from "./api.ts";

const formatRange = (low: number, high: number) =>
  `${formatPercent(low)} to ${formatPercent(high)}`;
const formatRate = (rate: number | null) => (rate === null ? "unknown" : formatPercent(rate));

/** The axis is a square root, so that rare and common behaviours share it. */
function IntervalBar({ row }: { row: EstimateRow }) {
  const toOffset = (share: number) => `${100 * Math.sqrt(share)}%`;
  const [low, high] = row.corrected === null ? [0, 1] : [row.corrected_low, row.corrected_high];
  return (
    <div class="interval-bar" aria-hidden="true">
      <span style={{ left: toOffset(low), right: `calc(100% - ${toOffset(high)})` }} />
      <i style={{ left: toOffset(row.time_share) }} />
    </div>
  );
}

export function Estimates({ progress }: { progress: Progress }) {
  const [outputs, setOutputs] = useState<Outputs | null>(null);
  const { estimates, untracked, ignore_zones: zones } = progress;
  const points = (100 * progress.narrowing).toFixed(1);
  return (
    <Card title="Share of student time, with 95% intervals">
      {estimates.map((row) => (
        <div key={row.behavior}>
          <p class="row spread">
            <b>{formatLabel(row.behavior)}</b>
            {row.corrected === null
              ? "No answers yet"
              : `${formatPercent(row.corrected)} (${formatRange(row.corrected_low, row.corrected_high)})`}
          </p>
          <IntervalBar row={row} />
          <p class="note">
            Counted {formatPercent(row.time_share)}. Precision {formatRate(row.precision)}, recall{" "}
            {formatRate(row.recall)}.
          </p>
        </div>
      ))}
      <p class={progress.is_enough ? "notice success" : "notice"} role="status">
        {progress.is_enough ? "You can stop here: " : "Keep going: "}
        {progress.step} more answers would narrow the widest interval by about {points} percentage
        points.
      </p>
      {untracked && (
        <p>
          Students who were not tracked: {formatPercent(untracked[0])} (
          {formatRange(untracked[1], untracked[2])}).
        </p>
      )}
      {zones.length > 0 && (
        <details>
          <summary>{formatCount(zones.length, "suggested ignored zone")}</summary>
          <p class="note">
            If one is a poster or a corridor, put it in the manifest's ignore_zones column.
          </p>
          <ul>
            {zones.map(({ lesson, zone, answers }) => (
              <li key={`${lesson} ${zone}`}>
                {lesson}: <code>{zone}</code> ({formatCount(answers, "answer")})
              </li>
            ))}
          </ul>
        </details>
      )}
      <Button onPress={async () => setOutputs(await requestJson<Outputs>("outputs", {}))}>
        Write the tables and reports
      </Button>
      {outputs && (
        <>
          <p>
            Written to <code>{outputs.directory}</code>.
          </p>
          <p class="note">{outputs.methods}</p>
        </>
      )}
    </Card>
  );
}
