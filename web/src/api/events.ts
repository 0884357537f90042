/** Server-sent events. `EventSource` can neither send a token nor notice silence, so this uses fetch. */
import { createParser } from "eventsource-parser";
import { useEffect, useState } from "preact/hooks";
import { readData, streamingApi } from "./client.ts";
import { ApiError } from "./errors.ts";
import type { RoomEvent, SkeletonEvent } from "./types.ts";

/** The service sends something every second. */
const MAX_SILENCE_MS = 5000;
const RECONNECT_DELAY_MS = 1000;

/** A browser allows six connections per host, so hidden tabs give theirs up. */
function useIsPageVisible(): boolean {
  const [isVisible, setIsVisible] = useState(!document.hidden);
  useEffect(() => {
    const update = () => setIsVisible(!document.hidden);
    document.addEventListener("visibilitychange", update);
    return () => document.removeEventListener("visibilitychange", update);
  }, []);
  return isVisible;
}

let clockOffsetSeconds = 0;

/** Return the Unix time on the service's clock: this device's may be wrong. */
export const getServerTime = () => Date.now() / 1000 + clockOffsetSeconds;

export interface StreamState<Event> {
  /** The newest event, however old. */
  event?: Event;
  isLive: boolean;
  /** Why the service refused the last connection. */
  error?: ApiError;
}

type OpenStream = (
  name: string,
  signal: AbortSignal,
) => Promise<ReadableStream<Uint8Array<ArrayBuffer>> | null>;

/** Read one connection until it ends, fails or stays silent for `MAX_SILENCE_MS`. */
async function readStream(
  open: (signal: AbortSignal) => ReturnType<OpenStream>,
  signal: AbortSignal,
  onData: (data: string) => void,
): Promise<void> {
  const silence = new AbortController();
  const startWatchdog = () => setTimeout(() => silence.abort(), MAX_SILENCE_MS);
  let watchdog = startWatchdog();
  try {
    const body = await open(AbortSignal.any([signal, silence.signal]));
    const parser = createParser({ onEvent: ({ data }) => onData(data) });
    const write = (text: string) => {
      clearTimeout(watchdog);
      watchdog = startWatchdog();
      parser.feed(text);
    };
    await body?.pipeThrough(new TextDecoderStream()).pipeTo(new WritableStream({ write }));
  } finally {
    clearTimeout(watchdog);
  }
}

function useEventStream<Event>(
  open: OpenStream,
  name: string,
  onEvent?: (event: Event) => void,
): StreamState<Event> {
  const [state, setState] = useState<StreamState<Event>>({ isLive: false });
  const isVisible = useIsPageVisible();
  useEffect(() => {
    if (!isVisible) return;
    const controller = new AbortController();
    let expiry: ReturnType<typeof setTimeout> | undefined;
    const markStale = () => setState((previous) => ({ ...previous, isLive: false }));
    const handleData = (data: string) => {
      const event = JSON.parse(data) as Event;
      onEvent?.(event);
      setState({ event, isLive: true });
      clearTimeout(expiry);
      expiry = setTimeout(markStale, MAX_SILENCE_MS);
    };
    void (async () => {
      while (!controller.signal.aborted) {
        await readStream((signal) => open(name, signal), controller.signal, handleData).catch(
          (error: unknown) => {
            if (error instanceof ApiError) setState({ isLive: false, error });
          },
        );
        await new Promise((resolve) => setTimeout(resolve, RECONNECT_DELAY_MS));
      }
    })();
    return () => {
      controller.abort();
      clearTimeout(expiry);
      markStale();
    };
  }, [open, name, onEvent, isVisible]);
  return state;
}

const openRoomStream: OpenStream = (room, signal) =>
  readData(
    streamingApi.GET("/v1/rooms/{room}/events", {
      params: { path: { room } },
      parseAs: "stream",
      signal,
    }),
  );

const openSkeletonStream: OpenStream = (camera, signal) =>
  readData(
    streamingApi.GET("/v1/skeletons/{camera}", {
      params: { path: { camera } },
      parseAs: "stream",
      signal,
    }),
  );

function synchronizeClock({ t }: RoomEvent): void {
  clockOffsetSeconds = t - Date.now() / 1000;
}

export const useRoomEvents = (room: string) =>
  useEventStream(openRoomStream, room, synchronizeClock);
export const useSkeletonEvents = (camera: string) =>
  useEventStream<SkeletonEvent>(openSkeletonStream, camera);
