/** The page's state. An answer shows the next item at once, and is sent in order afterwards. */
import { computed, effect, signal } from "@preact/signals";
import { showError } from "../components/toasts.tsx";
import { type Clip, type Progress, requestJson, type State } from "./api.ts";

const PREFETCH_COUNT = 4;
/** Estimates that changed after every answer would reveal its prediction. */
const ANSWERS_PER_REFRESH = 10;

export const state = signal<State | null>(null);
export const loadError = signal<Error | null>(null);
export const progress = signal<Progress | null>(null);
export const clips = signal<Record<string, Clip | Error | null>>({});
export const currentItem = computed(() => state.value?.items[0]);

const unsentChanges: { path: string; body: object }[] = [];
const savedState = signal<State | null>(null);
const refreshKey = computed(() => {
  const saved = savedState.value;
  if (!saved) return null;
  const batch = Math.floor(saved.answer_count / ANSWERS_PER_REFRESH);
  return `${batch} ${saved.items[0]?.kind}`;
});

export async function loadState(): Promise<void> {
  try {
    state.value = savedState.value = await requestJson<State>("state");
  } catch (error) {
    state.value = null;
    loadError.value = error as Error;
  }
}

async function sendChange(path: string, body: object): Promise<void> {
  if (unsentChanges.push({ path, body }) > 1) return;
  try {
    for (let change = unsentChanges[0]; change; change = unsentChanges[0]) {
      savedState.value = await requestJson<State>(change.path, change.body);
      unsentChanges.shift();
    }
    state.value = savedState.value;
  } catch (error) {
    unsentChanges.length = 0;
    showError(error);
    await loadState();
  }
}

/** Ignored while the item's images are loading. */
export function answerItem(answer: string): void {
  const [current, item] = [state.value, currentItem.value];
  if (!current || !item || !clips.value[item.id]) return;
  const answerCount = current.answer_count + Number(item.kind === "person");
  state.value = { ...current, answer_count: answerCount, items: current.items.slice(1) };
  void sendChange("answers", { item: item.id, answer });
}

export function undoAnswer(): void {
  void sendChange("undo", {});
}

export function loadClip(id: string): void {
  clips.value = { ...clips.peek(), [id]: null };
  void requestJson<Clip>(`clips/${id}`)
    .catch((error: Error) => error)
    .then((clip) => {
      clips.value = { ...clips.peek(), [id]: clip };
    });
}

effect(() => {
  const ids = state.value?.items.slice(0, PREFETCH_COUNT).map(({ id }) => id) ?? [];
  clips.value = Object.fromEntries(Object.entries(clips.peek()).filter(([id]) => ids.includes(id)));
  for (const id of ids) if (!(id in clips.peek())) loadClip(id);
});

effect(() => {
  const key = refreshKey.value;
  if (key === null) return;
  requestJson<Progress>("progress").then((result) => {
    if (key === refreshKey.peek()) progress.value = result;
  }, showError);
});
