import { useQuery } from "@tanstack/preact-query";
import { useRef } from "preact/hooks";
import { api, readData, saveFile } from "../../api/client.ts";
import { Button } from "../../components/Button.tsx";
import { PageHeader, Placeholder } from "../../components/layout.tsx";
import { LOCAL_TIME_ZONE } from "../../format.ts";
import { getLessonHref, getRoomHref, type Route, route } from "../routes.ts";

function requestReport({ page, name, query }: Route) {
  const timezone = LOCAL_TIME_ZONE;
  if (page === "lesson") {
    return api.GET("/v1/lessons/{id}/report", {
      params: { path: { id: name }, query: { timezone } },
      parseAs: "blob",
    });
  }
  const range = { start: Number(query.get("start")), end: Number(query.get("end")), timezone };
  return api.GET("/v1/rooms/{room}/report", {
    params: { path: { room: name }, query: range },
    parseAs: "blob",
  });
}

/** Keep the frame as tall as its content, so that the page has one scroll bar. */
function fitFrameToContent(frame: HTMLIFrameElement): void {
  const root = frame.contentDocument?.documentElement;
  if (!root) return;
  new ResizeObserver(() => {
    frame.style.height = `${root.offsetHeight + 2}px`;
  }).observe(root);
}

/** The report of a lesson, or of a room between the route's `start` and `end`. */
export function ReportPage() {
  const current = route.value;
  const frameRef = useRef<HTMLIFrameElement>(null);
  const { data: html, error } = useQuery({
    queryKey: ["report", current.page, current.name, String(current.query)],
    queryFn: async () => (await readData(requestReport(current))).text(),
    gcTime: 0,
  });
  const isLesson = current.page === "lesson";
  const actions = html && (
    <>
      <Button class="primary" onPress={() => frameRef.current?.contentWindow?.print()}>
        Print
      </Button>
      <Button onPress={() => saveFile(requestReport(current), "report.html")}>
        Save as a file
      </Button>
    </>
  );
  return (
    <>
      <PageHeader title="Report" actions={actions}>
        <a href={(isLesson ? getLessonHref : getRoomHref)(current.name)}>
          Back to the {current.page}
        </a>
      </PageHeader>
      {html && !error ? (
        <iframe
          ref={frameRef}
          class="report"
          title="Report"
          srcdoc={html}
          onLoad={(event) => fitFrameToContent(event.currentTarget)}
        />
      ) : (
        <Placeholder error={error} />
      )}
    </>
  );
}
