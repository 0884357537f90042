/** The one place that sends requests. URLs are relative to the page, so any sub-path works. */
import createClient from "openapi-fetch";
import { ApiError, ConnectionError } from "./errors.ts";
import type { paths } from "./schema";
import { recordTokenAccepted, recordTokenRejected, token } from "./session.ts";

const REQUEST_TIMEOUT_MS = 20_000;
/** From a proxy, or from the service while it restarts or lacks Redis. */
const UNAVAILABLE_STATUSES = [502, 503, 504];

/** `timeoutMs` limits the whole exchange, because a silent network drop raises no error. */
export function createApi(timeoutMs: number | null) {
  async function sendRequest(request: Request): Promise<Response> {
    const sentToken = token.peek();
    if (sentToken) request.headers.set("Authorization", `Bearer ${sentToken}`);
    const timeoutSignals = timeoutMs === null ? [] : [AbortSignal.timeout(timeoutMs)];
    const signal = AbortSignal.any([request.signal, ...timeoutSignals]);
    // The browser's cache would queue a request behind an identical one that hangs.
    const response = await fetch(request, { signal, cache: "no-store" });
    if (response.ok) {
      if (sentToken === token.peek()) recordTokenAccepted();
      return response;
    }
    if (response.status === 401) recordTokenRejected(sentToken);
    const body: unknown = await response.json().catch(() => null);
    // A 404 that is not the API's JSON is from Ray Serve or a proxy that has no route yet.
    if (UNAVAILABLE_STATUSES.includes(response.status) || (response.status === 404 && !body)) {
      throw new ConnectionError();
    }
    throw new ApiError(response.status, body);
  }
  return createClient<paths>({ baseUrl: new URL(".", location.href).href, fetch: sendRequest });
}

export const api = createApi(REQUEST_TIMEOUT_MS);
/** For event streams and downloads, which have no fixed duration. */
export const streamingApi = createApi(null);

export interface Reply<Data> {
  data: Data;
  /** Identifies this change for `POST /v1/undo/{id}`. */
  undoId: string | null;
}

type PendingReply<Data> = Promise<{ data?: Data; response: Response }>;

/** Throw an `ApiError` if the service refused, and a `ConnectionError` for any other failure. */
export async function readReply<Data>(pending: PendingReply<Data>): Promise<Reply<Data>> {
  try {
    const { data, response } = await pending;
    return { data: data as Data, undoId: response.headers.get("Undo-Id") };
  } catch (error) {
    throw error instanceof ApiError ? error : new ConnectionError();
  }
}

export async function readData<Data>(pending: PendingReply<Data>): Promise<Data> {
  return (await readReply(pending)).data;
}

export async function saveFile(pending: PendingReply<Blob>, fileName: string): Promise<void> {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await readData(pending));
  link.download = fileName;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
