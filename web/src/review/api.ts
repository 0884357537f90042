/** The API of classpulse/review/server.py. */

export type Box = [x1: number, y1: number, x2: number, y2: number];

export interface Item {
  id: string;
  kind: "person" | "frame";
  lesson: string;
  time: number;
}

export interface State {
  reviewer: string;
  behaviors: string[];
  answer_count: number;
  target_count: number;
  items: Item[];
}

export interface Clip {
  fps: number;
  crops: string[];
  crop_box: Box | null;
  room: string;
  room_boxes: Box[];
}

export interface EstimateRow {
  behavior: string;
  time_share: number;
  corrected: number | null;
  corrected_low: number;
  corrected_high: number;
  precision: number | null;
  recall: number | null;
}

export interface Progress {
  estimates: EstimateRow[];
  untracked: [value: number, low: number, high: number] | null;
  ignore_zones: { lesson: string; zone: string; answers: number }[];
  step: number;
  narrowing: number;
  is_enough: boolean;
}

export interface Outputs {
  directory: string;
  methods: string;
}

/** Send a GET, or a POST if there is a `body`. */
export async function requestJson<Result>(path: string, body?: object): Promise<Result> {
  const token = new URLSearchParams(location.hash.slice(1)).get("token") ?? "";
  const response = await fetch(`api/${path}`, {
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json" },
    ...(body && { method: "POST", body: JSON.stringify(body) }),
  }).catch(() => {
    throw new Error("classpulse review is not running. Start it again: earlier answers are saved.");
  });
  if (response.ok) return response.json();
  const { detail } = await response.json().catch(() => ({ detail: response.statusText }));
  throw new Error(String(detail));
}
