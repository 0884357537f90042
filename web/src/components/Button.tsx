import type { ButtonHTMLAttributes } from "preact";
import { useRef, useState } from "preact/hooks";
import { showError } from "./toasts.tsx";

interface ButtonProps
  extends Pick<ButtonHTMLAttributes, "class" | "children" | "aria-label" | "aria-pressed"> {
  onPress: () => unknown;
  isDisabled?: boolean;
  /** Count both halves of a double tap. */
  isRepeatable?: boolean;
}

/** Runs `onPress` once per double tap, and shows its failure. It keeps the focus while disabled. */
export function Button({ onPress, isDisabled, isRepeatable, ...attributes }: ButtonProps) {
  const isRunningRef = useRef(false);
  const [isBusy, setIsBusy] = useState(false);
  async function handleClick(event: MouseEvent) {
    if (isDisabled || isRunningRef.current || (event.detail > 1 && !isRepeatable)) return;
    isRunningRef.current = true;
    try {
      const result = onPress();
      if (result instanceof Promise) setIsBusy(true);
      await result;
    } catch (error) {
      showError(error);
    }
    isRunningRef.current = false;
    setIsBusy(false);
  }
  return (
    <button
      type="button"
      {...attributes}
      aria-disabled={isDisabled || isBusy}
      onClick={handleClick}
    />
  );
}
