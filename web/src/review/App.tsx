import { Placeholder } from "../components/layout.tsx";
import { Toasts } from "../components/toasts.tsx";
import { Estimates } from "./Estimates.tsx";
import { KeyButton, Question } from "./Question.tsx";
import { currentItem, loadError, progress, state, undoAnswer } from "./store.ts";

export function App() {
  const [current, item] = [state.value, currentItem.value];
  return (
    <main class="stack review">
      <div class="row spread">
        <h1>Review</h1>
        {current && (
          <div class="row">
            <label class="row">
              {current.answer_count} of {current.target_count} answers
              <progress value={current.answer_count} max={current.target_count} />
            </label>
            <span class="note">{current.reviewer}</span>
            <KeyButton shortcut="u" label="Undo" onPress={undoAnswer} />
          </div>
        )}
      </div>
      {current ? (
        <div class="columns">
          {item ? (
            <Question item={item} behaviors={current.behaviors} />
          ) : (
            <p class="notice success">Nothing is left to check.</p>
          )}
          {progress.value && <Estimates progress={progress.value} />}
        </div>
      ) : (
        <Placeholder error={loadError.value} />
      )}
      <Toasts />
    </main>
  );
}
