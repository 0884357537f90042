import { signal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { api, readData } from "../../api/client.ts";
import { formatClockWithSeconds } from "../../format.ts";

const latestTest = signal<{ id: string; tone: string; text: string } | null>(null);

/** Connect to the camera now, even if it is paused or no lesson is on. */
export async function testCamera(id: string): Promise<void> {
  const running = { id, tone: "", text: "Testing the connection…" };
  latestTest.value = running;
  const prefix = `Test at ${formatClockWithSeconds(Date.now() / 1000)}`;
  const result = await readData(
    api.POST("/v1/cameras/{id}/test", { params: { path: { id } } }),
  ).then(
    ({ ok, reason }) =>
      ok
        ? { tone: "success", text: `${prefix}: video was received.` }
        : { tone: "danger", text: `${prefix} failed: ${reason}` },
    (error: Error) => ({ tone: "warning", text: `${prefix} did not run. ${error.message}` }),
  );
  if (latestTest.value === running) latestTest.value = { id, ...result };
}

export function ConnectionTestResult({ id }: { id: string }) {
  useEffect(
    () => () => {
      latestTest.value = null;
    },
    [],
  );
  const test = latestTest.value;
  return (
    <div role="status">{test?.id === id && <p class={`notice ${test.tone}`}>{test.text}</p>}</div>
  );
}
