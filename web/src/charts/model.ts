/** The input of `TimeChart`. All x values are in seconds. */

export type Range = [start: number, end: number];

export interface ChartSample {
  start: number;
  end: number;
  /** Shown while the cursor is on the sample. */
  caption: string;
  isPartial?: boolean;
}

export interface ChartValue {
  /** Null is drawn as a gap, never as zero. */
  value: number | null;
  text: string;
  isUnmeasured?: boolean;
}

export interface ChartPanel {
  title: string;
  /** A CSS custom property of tokens.css. */
  colorToken: string;
  /** One per sample. */
  values: ChartValue[];
  /** The y axis reaches at least this, so that noise is not magnified. */
  minAxisMax: number;
  formatTick: (value: number) => string;
}

export interface ChartBand {
  start: number;
  end: number;
  label: string;
}

export interface ChartData {
  /** `steps` fills each sample's time range; `points` draws dots and their moving average. */
  kind: "steps" | "points";
  axis: "clock" | "date" | "offset";
  range: Range;
  /** Oldest first, and not overlapping. */
  samples: ChartSample[];
  panels: ChartPanel[];
  bands: ChartBand[];
}

export const MOVING_AVERAGE_LENGTH = 5;
const SERIES_COLOR_COUNT = 4;

export const getSeriesToken = (index: number) => `--series-${index % SERIES_COLOR_COUNT}`;

/** Return the mean of the last `MOVING_AVERAGE_LENGTH` known values; null where the value is. */
export function computeMovingAverage(values: (number | null)[]): (number | null)[] {
  let recent: number[] = [];
  return values.map((value) => {
    if (value === null) return null;
    recent = [...recent, value].slice(-MOVING_AVERAGE_LENGTH);
    return recent.reduce((sum, item) => sum + item) / recent.length;
  });
}

/** Return the index of the sample under `x` (`steps`) or nearest to it (`points`), or -1. */
export function findSampleIndex({ kind, samples }: ChartData, x: number): number {
  const index = samples.findLastIndex((sample) => sample.start <= x);
  const [before, after] = [samples[index], samples[index + 1]];
  if (kind === "steps") return before && x <= before.end ? index : -1;
  return after && (!before || after.start - x < x - before.start) ? index + 1 : index;
}

/** Return a range of `length` around `center`, shifted and shortened to fit in `bounds`. */
export function fitRange(center: number, length: number, [min, max]: Range): Range {
  const fitted = Math.min(length, max - min);
  const start = Math.min(Math.max(center - fitted / 2, min), max - fitted);
  return [start, start + fitted];
}
