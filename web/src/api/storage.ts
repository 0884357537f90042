/** Values that all tabs share and that survive a reload. */
import { signal } from "@preact/signals";

/** Two services behind one proxy share an origin, so each key includes the service's path. */
const KEY_PREFIX = `classpulse:${new URL(".", location.href).pathname}:`;

function readEntries(): Record<string, string> {
  try {
    const entries = Object.entries<string>(localStorage).filter(([key]) =>
      key.startsWith(KEY_PREFIX),
    );
    return Object.fromEntries(entries.map(([key, value]) => [key.slice(KEY_PREFIX.length), value]));
  } catch {
    return {};
  }
}

export const storedValues = signal(readEntries());
addEventListener("storage", () => {
  storedValues.value = readEntries();
});

/** Null removes the key. */
export function storeValue(key: string, value: string | null): void {
  try {
    if (value === null) localStorage.removeItem(KEY_PREFIX + key);
    else localStorage.setItem(KEY_PREFIX + key, value);
  } catch {
    // The browser's settings forbid storage, so the value lasts as long as this tab.
  }
  const { [key]: _previous, ...others } = storedValues.peek();
  storedValues.value = value === null ? others : { ...others, [key]: value };
}
