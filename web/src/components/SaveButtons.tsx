import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { Button } from "./Button.tsx";
import { SubmitButton } from "./Form.tsx";

interface SaveButtonsProps {
  label: string;
  isEdited: boolean;
  onDiscard: () => void;
  children?: ComponentChildren;
}

/** The end of a form with a draft. While `isEdited`, leaving the page asks for confirmation. */
export function SaveButtons({ label, isEdited, onDiscard, children }: SaveButtonsProps) {
  useEffect(() => {
    if (!isEdited) return;
    const controller = new AbortController();
    const confirmLink = (event: MouseEvent) => {
      const isLeaving =
        !event.defaultPrevented && (event.target as Element).closest("a[href^='#']");
      if (isLeaving && !confirm("Leave without saving your changes?")) event.preventDefault();
    };
    addEventListener("click", confirmLink, { signal: controller.signal });
    addEventListener("beforeunload", (event) => event.preventDefault(), {
      signal: controller.signal,
    });
    return () => controller.abort();
  }, [isEdited]);
  return (
    <div class="row">
      <SubmitButton isDisabled={!isEdited}>{label}</SubmitButton>
      {children}
      <Button class="quiet" isDisabled={!isEdited} onPress={onDiscard}>
        Discard changes
      </Button>
    </div>
  );
}
