/** The sign-in state, which all tabs share. */
import { batch, computed } from "@preact/signals";
import { storedValues, storeValue } from "./storage.ts";

export const token = computed(() => storedValues.value.token ?? null);
export const signOutReason = computed(() => storedValues.value.signOutReason ?? null);

export function signIn(newToken: string): void {
  batch(() => {
    storeValue("signOutReason", null);
    storeValue("tokenAccepted", null);
    storeValue("token", newToken);
  });
}

export function signOut(reason: string): void {
  batch(() => {
    storeValue("signOutReason", reason);
    storeValue("token", null);
  });
}

export function recordTokenAccepted(): void {
  if (token.peek() && !storedValues.peek().tokenAccepted) storeValue("tokenAccepted", "true");
}

/** Ignore the rejection of a token that has been replaced since the request began. */
export function recordTokenRejected(rejectedToken: string | null): void {
  if (!rejectedToken || rejectedToken !== token.peek()) return;
  signOut(
    storedValues.peek().tokenAccepted
      ? "You were signed out because your token was revoked or replaced. Ask for a new one."
      : "That token is wrong, or has been revoked.",
  );
}
