/** Draws the report's chart. Every figure is also in the report's tables, which need no script. */
import { render } from "preact";
import "./report.css";
import { buildTimelineChart, type Timeline } from "../charts/intervals.ts";
import { TimeChart } from "../charts/TimeChart.tsx";

const container = document.getElementById("timeline");
const json = document.getElementById("timeline-data")?.textContent;
if (container && json) {
  const data = buildTimelineChart(JSON.parse(json) as Timeline);
  container.replaceChildren();
  render(<TimeChart data={data} label="Share of student time, over time" />, container);
}
