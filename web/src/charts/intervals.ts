/** Turns intervals into text and chart panels. An unknown value always says why it is unknown. */
import type { Interval } from "../api/types.ts";
import { formatClockWithSeconds, formatDuration, formatLabel, formatPercent } from "../format.ts";
import {
  type ChartBand,
  type ChartData,
  type ChartPanel,
  type ChartValue,
  getSeriesToken,
  type Range,
} from "./model.ts";

/** A sample with less coverage is drawn pale. */
const MIN_FULL_COVERAGE = 0.9;
const MIN_SHARE_AXIS_MAX = 0.1;

type OptionalInterval = Interval | null | undefined;

export function listBehaviors(intervals: OptionalInterval[]): string[] {
  const names = new Set(intervals.flatMap((interval) => Object.keys(interval?.time_share ?? {})));
  names.delete("other");
  return [...names];
}

export function describeShare(interval: OptionalInterval, behavior: string): ChartValue {
  const value = interval?.time_share?.[behavior] ?? null;
  if (value !== null) return { value, text: formatPercent(value) };
  if (interval?.students == null) return { value, text: "not seen" };
  const { student_seconds: total = 0, withheld_seconds: withheld = 0 } = interval;
  if (!interval.time_share) return { value, text: withheld ? "withheld" : "no students" };
  const measuredSeconds = total - withheld - (interval.unmeasured_seconds?.[behavior] ?? 0);
  return measuredSeconds < 0.001 || !(behavior in interval.time_share)
    ? { value, text: "not measured", isUnmeasured: true }
    : { value, text: "could not be read" };
}

export function describeStudents(interval: OptionalInterval): ChartValue {
  const value = interval?.students ?? null;
  return { value, text: value === null ? "not seen" : value.toFixed(1) };
}

export function buildPanels(intervals: OptionalInterval[]): ChartPanel[] {
  const behaviorPanels = listBehaviors(intervals).map((behavior, index) => ({
    title: formatLabel(behavior),
    colorToken: getSeriesToken(index),
    values: intervals.map((interval) => describeShare(interval, behavior)),
    minAxisMax: MIN_SHARE_AXIS_MAX,
    formatTick: (share: number) => `${Number((100 * share).toFixed(1))}%`,
  }));
  const studentPanel = {
    title: "Students in view",
    colorToken: "--series-students",
    values: intervals.map(describeStudents),
    minAxisMax: 5,
    formatTick: String,
  };
  return [...behaviorPanels, studentPanel];
}

export interface Timeline {
  intervals: Interval[];
  bands: ChartBand[];
  range: Range;
  axis: "clock" | "offset";
}

export function buildTimelineChart({ intervals, bands, range, axis }: Timeline): ChartData {
  const formatTime = axis === "clock" ? formatClockWithSeconds : formatDuration;
  const parts = intervals.flatMap((interval) => interval.parts ?? [interval]);
  const samples = parts.map(({ start, end, coverage }) => {
    const middle = (start + end) / 2;
    const isPartial = coverage < MIN_FULL_COVERAGE;
    const details = [
      `${formatTime(start)} – ${formatTime(end)}`,
      bands.find((band) => band.start <= middle && middle < band.end)?.label,
      isPartial && `${Math.round(100 * coverage)}% seen`,
    ];
    return { start, end, isPartial, caption: details.filter(Boolean).join(" · ") };
  });
  return { kind: "steps", axis, range, samples, bands, panels: buildPanels(parts) };
}
