/** Messages about an action's result. They float, so that nothing on the page moves. */
import { signal } from "@preact/signals";

const DISPLAY_MS = 6000;
const UNDO_DISPLAY_MS = 60_000;
const MAX_ERROR_COUNT = 3;

interface Toast {
  id: number;
  text: string;
  isError?: boolean;
  undo?: () => Promise<void>;
}

const toasts = signal<Toast[]>([]);
let nextId = 0;

function dismissToast(id: number): void {
  toasts.value = toasts.value.filter((toast) => toast.id !== id);
}

/** Replace the previous message. Errors stay until they are dismissed. */
export function showMessage(text: string, undo?: () => Promise<void>): void {
  const id = nextId++;
  toasts.value = [...toasts.value.filter(({ isError }) => isError), { id, text, undo }];
  setTimeout(() => dismissToast(id), undo ? UNDO_DISPLAY_MS : DISPLAY_MS);
}

export function showError(error: unknown): void {
  const text = error instanceof Error ? error.message : String(error);
  const others = toasts.value.filter((toast) => toast.text !== text).slice(-MAX_ERROR_COUNT);
  toasts.value = [...others, { id: nextId++, text, isError: true }];
}

export function Toasts() {
  return (
    <section class="toasts" aria-label="Messages" aria-live="polite">
      {toasts.value.map(({ id, text, isError, undo }) => (
        <div key={id} class={isError ? "toast error" : "toast"}>
          <span>{text}</span>
          {undo && (
            <button
              type="button"
              class="small"
              onClick={(event) => {
                if (event.detail > 1) return; // the second half of a double tap on what lay here
                dismissToast(id);
                undo().catch(showError);
              }}
            >
              Undo
            </button>
          )}
          <button
            type="button"
            class="small quiet"
            aria-label="Dismiss"
            onClick={() => dismissToast(id)}
          >
            ✕
          </button>
        </div>
      ))}
    </section>
  );
}
