/** The uPlot options and data of one panel. */
import uPlot from "uplot";
import { formatClock, formatClockWithSeconds, formatDuration, formatShortDate } from "../format.ts";
import { type ChartData, type ChartPanel, computeMovingAverage, type Range } from "./model.ts";

const PLOT_HEIGHT = 72;
const X_AXIS_HEIGHT = 28;
const FONT_SIZE = 12;
const OFFSET_INCREMENTS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600];
const DATE_INCREMENTS = [1, 2, 7, 14, 28, 91].map((days) => days * 86400);

export interface PlotContext {
  getData: () => ChartData;
  getRange: () => Range;
  getColor: (token: string) => string;
  onSelect: (range: Range) => void;
  onCursor: (x: number | null) => void;
  syncKey: string;
}

export function getPlotHeight(data: ChartData, index: number): number {
  return PLOT_HEIGHT + (index === data.panels.length - 1 ? X_AXIS_HEIGHT : 0);
}

export function buildPlotData({ kind, samples }: ChartData, panel: ChartPanel): uPlot.AlignedData {
  const values = panel.values.map(({ value }) => value);
  const starts = samples.map(({ start }) => start);
  return kind === "points" ? [starts, values, computeMovingAverage(values)] : [starts, values];
}

/** Return the left edge and the width of a time range, in canvas pixels. */
function getPixelSpan(plot: uPlot, { start, end }: { start: number; end: number }): Range {
  const left = Math.round(plot.valToPos(start, "x", true));
  return [left, Math.round(plot.valToPos(end, "x", true)) - left];
}

function drawClipped(plot: uPlot, draw: (canvas: CanvasRenderingContext2D) => void): void {
  const { ctx, bbox } = plot;
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  draw(ctx);
  ctx.restore();
}

/** Hatch the whole plot, then paint over it where there is a value or none is measured. */
function drawBackground(plot: uPlot, context: PlotContext, index: number): void {
  const { samples, panels } = context.getData();
  const { left, top, width, height } = plot.bbox;
  drawClipped(plot, (canvas) => {
    canvas.strokeStyle = context.getColor("--hatch");
    canvas.lineWidth = devicePixelRatio;
    canvas.beginPath();
    for (let x = left - height; x < left + width; x += 7 * devicePixelRatio) {
      canvas.moveTo(x, top + height);
      canvas.lineTo(x + height, top);
    }
    canvas.stroke();
    for (const [sampleIndex, sample] of samples.entries()) {
      const item = panels[index]?.values[sampleIndex];
      if (!item || (item.value === null && !item.isUnmeasured)) continue;
      canvas.fillStyle = context.getColor(item.isUnmeasured ? "--warning-muted" : "--background");
      const [x, spanWidth] = getPixelSpan(plot, sample);
      canvas.fillRect(x, top, spanWidth, height);
    }
  });
}

function createStepSeries(context: PlotContext, getSeriesColor: () => string): uPlot.Series {
  const getSamples = () => context.getData().samples;
  const getFills = () => {
    const color = getSeriesColor();
    const paleColor = `color-mix(in srgb, ${color} 45%, transparent)`;
    return getSamples().map(({ isPartial }) => (isPartial ? paleColor : color));
  };
  return {
    width: 0,
    fill: getSeriesColor,
    points: { show: false },
    paths: uPlot.paths.bars?.({
      align: 1,
      size: [1, Number.POSITIVE_INFINITY],
      disp: {
        x0: { unit: 1, values: () => getSamples().map(({ start }) => start) },
        size: { unit: 1, values: () => getSamples().map(({ start, end }) => end - start) },
        fill: { unit: 3, values: getFills },
        stroke: { unit: 3, values: getFills },
      },
    }),
  };
}

export function createPlotOptions(
  context: PlotContext,
  index: number,
  width: number,
): uPlot.Options {
  const data = context.getData();
  const panel = data.panels[index] as ChartPanel;
  const getSeriesColor = () => context.getColor(panel.colorToken);
  const axis = {
    font: `${FONT_SIZE}px system-ui, sans-serif`,
    stroke: () => context.getColor("--text-muted"),
    ticks: { show: false },
    grid: { width: 1, stroke: () => context.getColor("--border") },
  };
  const formatTimeTick = (value: number, increment: number) => {
    if (data.axis === "offset") return formatDuration(value);
    if (data.axis === "date") return formatShortDate(value);
    return increment < 60 ? formatClockWithSeconds(value) : formatClock(value);
  };
  const pointSeries: uPlot.Series[] = [
    {
      stroke: getSeriesColor,
      paths: () => null,
      points: { show: true, size: 5, width: 0, fill: getSeriesColor },
    },
    { stroke: getSeriesColor, width: 2, spanGaps: true, points: { show: false } },
  ];
  const isLast = index === data.panels.length - 1;
  return {
    width,
    height: getPlotHeight(data, index),
    padding: [7, 0, isLast ? 0 : 7, 0],
    legend: { show: false },
    cursor: {
      y: false,
      points: { show: false },
      drag: { setScale: false, dist: 8 },
      sync: { key: context.syncKey },
    },
    scales: {
      x: { time: data.axis !== "offset", range: context.getRange },
      y: { range: (_plot, _min, max) => [0, Math.max(panel.minAxisMax, 1.05 * (max ?? 0))] },
    },
    axes: [
      {
        ...axis,
        size: isLast ? X_AXIS_HEIGHT : 0,
        space: 84,
        incrs: data.axis === "date" ? DATE_INCREMENTS : OFFSET_INCREMENTS,
        // A label at the right edge would be cut off.
        values: (plot, ticks, _axis, _space, increment) =>
          ticks.map((tick) =>
            isLast && plot.valToPos(tick, "x") < plot.bbox.width / devicePixelRatio - 28
              ? formatTimeTick(tick, increment)
              : "",
          ),
      },
      { ...axis, size: 44, space: 22, values: (_plot, ticks) => ticks.map(panel.formatTick) },
    ],
    series: [
      {},
      ...(data.kind === "steps" ? [createStepSeries(context, getSeriesColor)] : pointSeries),
    ],
    hooks: {
      drawClear: data.kind === "steps" ? [(plot) => drawBackground(plot, context, index)] : [],
      setCursor: [
        (plot) => {
          const left = plot.cursor.left ?? -1;
          context.onCursor(left < 0 ? null : plot.posToVal(left, "x"));
        },
      ],
      setSelect: [
        (plot) => {
          const { left, width: selected } = plot.select;
          if (!selected) return;
          const range: Range = [plot.posToVal(left, "x"), plot.posToVal(left + selected, "x")];
          plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
          context.onSelect(range);
        },
      ],
    },
  };
}
