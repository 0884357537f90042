/** What follows a write: fresh data, a message, and the offer to undo it. */
import { effect } from "@preact/signals";
import { api, readReply } from "../api/client.ts";
import { refreshQueries } from "../api/queries.ts";
import { flushTaps, pendingTaps, sentTaps, type Tap } from "../api/taps.ts";
import { showError, showMessage } from "../components/toasts.tsx";
import { formatClockWithSeconds } from "../format.ts";

const TAP_RETRY_PERIOD_MS = 1500;

async function undoChange(id: string): Promise<void> {
  await readReply(api.POST("/v1/undo/{id}", { params: { path: { id } } }));
  sentTaps.value = [];
  await refreshQueries();
  showMessage("Undone.");
}

/** Resolves once the page shows the change. */
export function announceChange(
  { undoId }: { undoId: string | null },
  message: string,
): Promise<void> {
  showMessage(message, undoId ? () => undoChange(undoId) : undefined);
  return refreshQueries();
}

const describeTap = (tap: Tap) => `${tap.description} at ${formatClockWithSeconds(tap.at)}`;

export function startSendingTaps(): void {
  const sendTaps = () =>
    flushTaps(
      (tap, undoId) => void announceChange({ undoId }, describeTap(tap)),
      (tap, error) => showError(`Not saved in ${tap.room}: ${describeTap(tap)}. ${error.message}`),
    );
  effect(() => {
    if (pendingTaps.value.length) queueMicrotask(sendTaps);
  });
  setInterval(sendTaps, TAP_RETRY_PERIOD_MS);
}
