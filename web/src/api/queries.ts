/**
 * Cached reads. Each retries for as long as the service cannot be reached.
 * The casts restore the tuples that openapi-fetch widens to arrays.
 */
import { QueryClient, queryOptions } from "@tanstack/preact-query";
import { useEffect, useState } from "preact/hooks";
import { api, createApi, readData } from "./client.ts";
import { ApiError } from "./errors.ts";
import type { Camera, Interval, Teaching } from "./types.ts";

const POLL_PERIOD_MS = 2500;
/** With the period, a silent network drop is noticed within 7 s. */
const POLL_TIMEOUT_MS = 4500;
const MAX_LIVE_AGE_MS = POLL_PERIOD_MS + POLL_TIMEOUT_MS;
const PLANNING_HORIZON_SECONDS = 400 * 86400;

const pollingApi = createApi(POLL_TIMEOUT_MS);
const polling = { refetchInterval: POLL_PERIOD_MS };

export const queryClient = new QueryClient({
  defaultOptions: {
    queries: {
      networkMode: "always", // the service may be on a network without internet access
      retry: (_count, error) => !(error instanceof ApiError && error.status < 500),
      retryDelay: 1500,
    },
  },
});

export const refreshQueries = () => queryClient.invalidateQueries();

/** Whether a polled query's data is recent enough to be shown as the present state. */
export function useIsLive({ dataUpdatedAt }: { dataUpdatedAt: number }): boolean {
  const [, setExpiredAt] = useState(0);
  const expiresAt = dataUpdatedAt + MAX_LIVE_AGE_MS;
  useEffect(() => {
    const timer = setTimeout(() => setExpiredAt(expiresAt), expiresAt - Date.now() + 50);
    return () => clearTimeout(timer);
  }, [expiresAt]);
  return Date.now() < expiresAt;
}

/** Also the heartbeat. */
export const accessQuery = queryOptions({
  queryKey: ["me"],
  queryFn: ({ signal }) => readData(pollingApi.GET("/v1/me", { signal })),
  ...polling,
});

export const teachingQuery = queryOptions({
  queryKey: ["teaching"],
  queryFn: ({ signal }) => readData(api.GET("/v1/teaching", { signal })) as Promise<Teaching>,
  staleTime: 60_000,
});

export const roomsQuery = queryOptions({
  queryKey: ["rooms"],
  queryFn: async ({ signal }) => (await readData(pollingApi.GET("/v1/rooms", { signal }))).items,
  ...polling,
});

export const camerasQuery = queryOptions({
  queryKey: ["cameras"],
  queryFn: async ({ signal }) =>
    (await readData(pollingApi.GET("/v1/cameras", { signal }))).items as Camera[],
  ...polling,
});

export const tokensQuery = queryOptions({
  queryKey: ["tokens"],
  queryFn: async ({ signal }) => (await readData(pollingApi.GET("/v1/tokens", { signal }))).items,
  ...polling,
});

export const createCameraQuery = (id: string) =>
  queryOptions({
    queryKey: ["camera", id],
    queryFn: ({ signal }) =>
      readData(
        pollingApi.GET("/v1/cameras/{id}", { params: { path: { id } }, signal }),
      ) as Promise<Camera>,
    ...polling,
  });

export const createLessonQuery = (id: string) =>
  queryOptions({
    queryKey: ["lesson", id],
    queryFn: ({ signal }) =>
      readData(api.GET("/v1/lessons/{id}", { params: { path: { id } }, signal })),
    refetchInterval: 2 * POLL_PERIOD_MS,
  });

export interface LessonFilter {
  start?: number;
  end?: number;
  limit: number;
  cursor?: string;
  order?: "newest" | "oldest";
}

export function fetchLessons(room: string, query: LessonFilter, signal: AbortSignal) {
  return readData(
    api.GET("/v1/rooms/{room}/lessons", { params: { path: { room }, query }, signal }),
  );
}

/** The next `limit` lessons, including a running one. */
export const createUpcomingLessonsQuery = (room: string, limit: number) =>
  queryOptions({
    queryKey: ["upcoming", room, limit],
    queryFn: ({ signal }) => {
      const start = Date.now() / 1000;
      const end = start + PLANNING_HORIZON_SECONDS;
      return fetchLessons(room, { start, end, limit, order: "oldest" }, signal);
    },
    placeholderData: (previous) => previous,
    refetchInterval: 30_000,
  });

export async function fetchIntervals(
  room: string,
  start: number,
  end: number,
  signal: AbortSignal,
): Promise<Interval[]> {
  const intervals: Interval[] = [];
  let cursor: string | undefined;
  do {
    const params = { path: { room }, query: { start, end, cursor, limit: 1000 } };
    const page = await readData(api.GET("/v1/rooms/{room}/intervals", { params, signal }));
    intervals.push(...page.items);
    cursor = page.next ?? undefined;
  } while (cursor);
  return intervals;
}
