/** Stacked panels on one time axis, with a shared cursor and zoom. The dashboard and the report use it. */
import type { TargetedKeyboardEvent } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import "./chart.css";
import {
  type ChartBand,
  type ChartData,
  findSampleIndex,
  fitRange,
  MOVING_AVERAGE_LENGTH,
  type Range,
} from "./model.ts";
import { buildPlotData, createPlotOptions, getPlotHeight, type PlotContext } from "./plot.ts";

const MIN_ZOOM_SECONDS = { clock: 30, offset: 5, date: 86400 };

/** A canvas cannot read CSS custom properties, so resolve each on `element`, once per theme. */
function createColorResolver(element: HTMLElement) {
  const colors = new Map<string, string>();
  const getColor = (token: string) => {
    if (!colors.has(token)) {
      element.style.outlineColor = `var(${token})`;
      colors.set(token, getComputedStyle(element).outlineColor);
      element.style.outlineColor = "";
    }
    return colors.get(token) as string;
  };
  return { getColor, clearColors: () => colors.clear() };
}

function watchTheme(onChange: () => void): () => void {
  const query = matchMedia("(prefers-color-scheme: dark)");
  const observer = new MutationObserver(onChange);
  query.addEventListener("change", onChange);
  observer.observe(document.documentElement, { attributeFilter: ["data-theme"] });
  return () => {
    query.removeEventListener("change", onChange);
    observer.disconnect();
  };
}

function Bands({ bands, range: [min, max] }: { bands: ChartBand[]; range: Range }) {
  const getPercent = (x: number) => 100 * Math.min(Math.max((x - min) / (max - min), 0), 1);
  return (
    <div class="chart-bands" aria-hidden="true">
      {bands
        .filter(({ start, end }) => end > min && start < max)
        .map(({ start, end, label }) => (
          <span
            key={start}
            title={label}
            style={{ left: `${getPercent(start)}%`, right: `${100 - getPercent(end)}%` }}
          >
            {label}
          </span>
        ))}
    </div>
  );
}

function Legend({ data }: { data: ChartData }) {
  const hasUnmeasured = data.panels.some(({ values }) => values.some((item) => item.isUnmeasured));
  const entries =
    data.kind === "points"
      ? { dot: "One lesson", line: `Mean of the last ${MOVING_AVERAGE_LENGTH} lessons` }
      : {
          hatched: "No figure, which is not zero",
          pale: "Partly seen",
          ...(hasUnmeasured && { unmeasured: "Not measured in this stage" }),
        };
  return (
    <ul class="chart-legend">
      {Object.entries(entries).map(([kind, text]) => (
        <li key={kind}>
          <i class={kind} /> {text}
        </li>
      ))}
    </ul>
  );
}

export function TimeChart({ data, label }: { data: ChartData; label: string }) {
  const [zoom, setZoom] = useState<Range | null>(null);
  const [cursorX, setCursorX] = useState<number | null>(null);
  const containerRef = useRef<HTMLDivElement>(null);
  const plotsRef = useRef<uPlot[]>([]);
  const syncKey = useId();
  const range = zoom
    ? fitRange((zoom[0] + zoom[1]) / 2, zoom[1] - zoom[0], data.range)
    : data.range;
  const sampleIndex = cursorX === null ? -1 : findSampleIndex(data, cursorX);

  function zoomTo(center: number, length: number) {
    const isWhole = length >= data.range[1] - data.range[0];
    setZoom(
      isWhole ? null : fitRange(center, Math.max(length, MIN_ZOOM_SECONDS[data.axis]), data.range),
    );
  }
  const zoomBy = (factor: number) =>
    zoomTo(cursorX ?? (range[0] + range[1]) / 2, (range[1] - range[0]) / factor);
  const latest = useRef({ data, range, zoomTo });
  latest.current = { data, range, zoomTo };

  const layoutKey = JSON.stringify([data.kind, data.axis, data.panels.map(({ title }) => title)]);
  useLayoutEffect(() => {
    const container = containerRef.current as HTMLDivElement;
    const { getColor, clearColors } = createColorResolver(container);
    const context: PlotContext = {
      getData: () => latest.current.data,
      getRange: () => latest.current.range,
      getColor,
      onSelect: ([start, end]) => latest.current.zoomTo((start + end) / 2, end - start),
      onCursor: setCursorX,
      syncKey: syncKey + layoutKey,
    };
    const width = container.clientWidth;
    const plots = [...container.querySelectorAll<HTMLElement>(".chart-plot")].map(
      (element, index) => new uPlot(createPlotOptions(context, index, width), undefined, element),
    );
    plotsRef.current = plots;
    const resizeObserver = new ResizeObserver(() => {
      for (const plot of plots) {
        if (plot.width !== container.clientWidth)
          plot.setSize({ width: container.clientWidth, height: plot.height });
      }
    });
    resizeObserver.observe(container);
    const stopWatching = watchTheme(() => {
      clearColors();
      for (const plot of plots) plot.redraw();
    });
    return () => {
      stopWatching();
      resizeObserver.disconnect();
      for (const plot of plots) plot.destroy();
    };
  }, [layoutKey, syncKey]);

  const [rangeStart, rangeEnd] = range;
  useLayoutEffect(() => {
    for (const [index, panel] of data.panels.entries()) {
      const plot = plotsRef.current[index];
      plot?.batch(() => {
        plot.setData(buildPlotData(data, panel), false);
        plot.setScale("x", { min: rangeStart, max: rangeEnd });
      });
    }
  }, [data, rangeStart, rangeEnd]);

  function moveCursor(index: number) {
    const sample = data.samples[Math.min(Math.max(index, 0), data.samples.length - 1)];
    if (!sample) return;
    const x = data.kind === "steps" ? (sample.start + sample.end) / 2 : sample.start;
    const isVisible = rangeStart <= x && x <= rangeEnd;
    const [start, end] = isVisible ? range : fitRange(x, rangeEnd - rangeStart, data.range);
    if (!isVisible) setZoom([start, end]);
    for (const plot of plotsRef.current) {
      plot.setCursor({ left: (plot.over.clientWidth * (x - start)) / (end - start), top: 1 });
    }
    setCursorX(x);
  }

  function handleKey(event: TargetedKeyboardEvent<HTMLElement>) {
    const actions: Record<string, () => void> = {
      ArrowLeft: () => moveCursor(sampleIndex < 0 ? data.samples.length : sampleIndex - 1),
      ArrowRight: () => moveCursor(sampleIndex + 1),
      Home: () => moveCursor(0),
      End: () => moveCursor(data.samples.length),
      "+": () => zoomBy(2),
      "=": () => zoomBy(2),
      "-": () => zoomBy(0.5),
      Escape: () => setZoom(null),
    };
    const action = actions[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  }

  const hint = cursorX === null ? "Point for values. Drag to zoom." : "Not seen";
  const caption = data.samples[sampleIndex]?.caption ?? hint;
  const readings = data.panels.map(({ title, values }) => ({
    title,
    text: values[sampleIndex]?.text,
  }));
  return (
    <div class="chart">
      <div class="chart-toolbar">
        <span class={sampleIndex < 0 ? "chart-caption hint" : "chart-caption"}>{caption}</span>
        <button type="button" aria-label="Zoom in" onClick={() => zoomBy(2)}>
          +
        </button>
        <button
          type="button"
          aria-label="Zoom out"
          aria-disabled={!zoom}
          onClick={() => zoomBy(0.5)}
        >
          −
        </button>
        <button
          type="button"
          aria-label="Reset zoom"
          aria-disabled={!zoom}
          onClick={() => setZoom(null)}
        >
          Reset
        </button>
      </div>
      <div
        ref={containerRef}
        class="chart-panels"
        role="slider"
        tabIndex={0}
        aria-label={`${label}. Arrow keys read values; plus and minus zoom.`}
        aria-valuemin={0}
        aria-valuemax={data.samples.length}
        aria-valuenow={sampleIndex + 1}
        aria-valuetext={[
          caption,
          ...readings.flatMap(({ title, text }) => (text ? `${title} ${text}` : [])),
        ].join(". ")}
        onKeyDown={handleKey}
        onDblClick={() => setZoom(null)}
      >
        {data.bands.length > 0 && <Bands bands={data.bands} range={range} />}
        {data.panels.map(({ title, colorToken }, index) => (
          <div key={title} class="chart-panel" style={{ "--series": `var(${colorToken})` }}>
            <div class="chart-title">
              <i /> {title} <b>{readings[index]?.text}</b>
            </div>
            <div class="chart-plot" style={{ height: `${getPlotHeight(data, index)}px` }} />
          </div>
        ))}
      </div>
      <Legend data={data} />
    </div>
  );
}
