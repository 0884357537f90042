import { useEffect, useRef, useState } from "preact/hooks";
import { Placeholder } from "../components/layout.tsx";
import { formatDuration, formatLabel } from "../format.ts";
import type { Item } from "./api.ts";
import { answerItem, clips, loadClip } from "./store.ts";
import { Viewer } from "./Viewer.tsx";

const BEHAVIOR_KEYS = "123456789abdefghijklmo";

interface KeyButtonProps {
  shortcut: string;
  label: string;
  onPress: () => void;
  isPressed?: boolean;
}

/** A button that `shortcut` also presses. A held key counts once. */
export function KeyButton({ shortcut, label, onPress, isPressed }: KeyButtonProps) {
  const buttonRef = useRef<HTMLButtonElement>(null);
  useEffect(() => {
    function handleKey(event: KeyboardEvent) {
      const isPlain = !(event.repeat || event.ctrlKey || event.metaKey || event.altKey);
      if (!isPlain || event.key.toLowerCase() !== shortcut) return;
      event.preventDefault();
      buttonRef.current?.click();
    }
    addEventListener("keydown", handleKey);
    return () => removeEventListener("keydown", handleKey);
  }, [shortcut]);
  return (
    <button
      type="button"
      ref={buttonRef}
      aria-pressed={isPressed}
      onClick={(event) => event.detail < 2 && onPress()}
    >
      <kbd>{shortcut.toUpperCase()}</kbd> {label}
    </button>
  );
}

function CountForm() {
  const inputRef = useRef<HTMLInputElement>(null);
  useEffect(() => inputRef.current?.select(), []);
  function handleSubmit(event: Event) {
    event.preventDefault();
    answerItem(String(inputRef.current?.valueAsNumber));
  }
  return (
    <form class="row" onSubmit={handleSubmit}>
      <label class="row">
        Students without a box
        <input ref={inputRef} type="number" min="0" max="999" required />
      </label>
      <button type="submit" class="primary">
        Next
      </button>
    </form>
  );
}

export function Question({ item, behaviors }: { item: Item; behaviors: string[] }) {
  const [roomItemId, setRoomItemId] = useState("");
  const [isPaused, setIsPaused] = useState(matchMedia("(prefers-reduced-motion)").matches);
  const [clip, showsRoom] = [clips.value[item.id], roomItemId === item.id];
  const isPerson = item.kind === "person";
  const choices = [
    ...behaviors.map((name, index) => [BEHAVIOR_KEYS[index] ?? "", name, formatLabel(name)]),
    ["0", "other", "None of these"],
    ["x", "not_a_student", "Not a student"],
  ] as [shortcut: string, answer: string, label: string][];
  return (
    <section class="card" data-item={item.id}>
      <div class="row spread">
        <h2>{isPerson ? "What is the marked person doing?" : "How many students have no box?"}</h2>
        <p class="note">
          {item.lesson}, {formatDuration(item.time)}
        </p>
      </div>
      <div class="viewer">
        {clip && !(clip instanceof Error) ? (
          <Viewer clip={clip} showsRoom={showsRoom} isPaused={isPaused} />
        ) : (
          <Placeholder error={clip} />
        )}
      </div>
      {isPerson ? (
        <div class="row">
          {choices.map(([shortcut, answer, label]) => (
            <KeyButton
              key={answer}
              shortcut={shortcut}
              label={label}
              onPress={() => answerItem(answer)}
            />
          ))}
        </div>
      ) : (
        <CountForm key={item.id} />
      )}
      <div class="row">
        <KeyButton shortcut="c" label="Cannot tell" onPress={() => answerItem("cannot_tell")} />
        {isPerson && (
          <>
            <KeyButton
              shortcut="r"
              label="Room"
              isPressed={showsRoom}
              onPress={() => setRoomItemId(showsRoom ? "" : item.id)}
            />
            <KeyButton
              shortcut="p"
              label="Pause"
              isPressed={isPaused}
              onPress={() => setIsPaused(!isPaused)}
            />
          </>
        )}
        {clip instanceof Error && (
          <KeyButton shortcut="t" label="Try again" onPress={() => loadClip(item.id)} />
        )}
      </div>
      <p class="note">
        {isPerson
          ? "If it changes, answer for the end of the clip. The teacher is not a student."
          : "Leave out the teacher, and anyone in an ignored zone."}
      </p>
    </section>
  );
}
