/**
 * The outbox for lesson controls. A tap is stored with its time before it is sent, so it survives
 * a network drop and a reload. Its ID is the idempotency key, so any tab may send it, repeatedly.
 */
import { computed, signal } from "@preact/signals";
import { createApi, readReply } from "./client.ts";
import { ApiError } from "./errors.ts";
import { getServerTime } from "./events.ts";
import { storedValues, storeValue } from "./storage.ts";

const KEY_PREFIX = "tap.v1.";
const tapApi = createApi(5000);

export type TapAction =
  { kind: "start"; template?: string } | { kind: "stage"; stage: string | null } | { kind: "stop" };

export type Tap = TapAction & { id: string; room: string; at: number; description: string };

export const pendingTaps = computed(() =>
  Object.entries(storedValues.value)
    .filter(([key]) => key.startsWith(KEY_PREFIX))
    .map(([, json]) => JSON.parse(json) as Tap)
    .sort((first, second) => first.at - second.at),
);

/** The last few accepted taps. Room events from before `sentAt` do not reflect them yet. */
export const sentTaps = signal<(Tap & { sentAt: number })[]>([]);

export function enqueueTap(room: string, action: TapAction, description: string): void {
  // `crypto.randomUUID` exists only on HTTPS pages.
  const id = crypto.getRandomValues(new Uint32Array(4)).join("-");
  // A correction of the clock offset must not reorder taps.
  const at = Math.max(getServerTime(), (pendingTaps.peek().at(-1)?.at ?? 0) + 0.001);
  storeValue(
    KEY_PREFIX + id,
    JSON.stringify({ ...action, id, room, at, description } satisfies Tap),
  );
}

function sendTap(tap: Tap) {
  const params = { path: { room: tap.room }, header: { "idempotency-key": tap.id } };
  switch (tap.kind) {
    case "start":
      return tapApi.POST("/v1/rooms/{room}/lessons", {
        params,
        body: { start: tap.at, template: tap.template },
      });
    case "stage":
      return tapApi.POST("/v1/rooms/{room}/stage", {
        params,
        body: { stage: tap.stage, at: tap.at },
      });
    case "stop":
      return tapApi.POST("/v1/rooms/{room}/stop", { params, body: { at: tap.at } });
  }
}

let isFlushing = false;

/** Send the pending taps in order. Stop at the first one that may succeed later. */
export async function flushTaps(
  onSent: (tap: Tap, undoId: string | null) => void,
  onRefused: (tap: Tap, error: ApiError) => void,
): Promise<void> {
  if (isFlushing) return;
  isFlushing = true;
  for (let tap = pendingTaps.peek()[0]; tap; tap = pendingTaps.peek()[0]) {
    try {
      const { undoId } = await readReply(sendTap(tap));
      sentTaps.value = [...sentTaps.value.slice(-10), { ...tap, sentAt: getServerTime() }];
      onSent(tap, undoId);
    } catch (error) {
      if (!(error instanceof ApiError) || [401, 408, 429].includes(error.status)) break;
      onRefused(tap, error);
    }
    storeValue(KEY_PREFIX + tap.id, null);
  }
  isFlushing = false;
}
