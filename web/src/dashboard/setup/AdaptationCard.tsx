import { createFieldError } from "../../api/errors.ts";
import { refreshQueries } from "../../api/queries.ts";
import type { Camera } from "../../api/types.ts";
import { Button } from "../../components/Button.tsx";
import { Field, Form, type ReadField, SubmitButton } from "../../components/Form.tsx";
import { Card } from "../../components/layout.tsx";
import { showMessage } from "../../components/toasts.tsx";
import { formatCount, formatLabel } from "../../format.ts";

type Adaptation = NonNullable<Camera["adaptation"]>;

interface AdaptationCardProps {
  adaptation?: Adaptation | null;
  /** Null removes it. */
  onSave: (adaptation: Adaptation | null) => Promise<unknown>;
}

async function readAdaptation(file: File): Promise<Adaptation> {
  try {
    return JSON.parse(await file.text());
  } catch {
    throw createFieldError("adaptation", "This is not a file that classpulse adapt wrote.");
  }
}

function describeAdaptation({ name, heads, answer_count: answerCount }: Adaptation): string {
  const behaviors = Object.keys(heads).map((behavior) => formatLabel(behavior).toLowerCase());
  return `${name}: ${behaviors.join(", ")}, from ${formatCount(answerCount, "answer")}.`;
}

/** The adaptation of a camera or of a room. A camera's overrides its room's. */
export function AdaptationCard({ adaptation, onSave }: AdaptationCardProps) {
  async function replaceAdaptation(replacement: Adaptation | null, message: string) {
    await onSave(replacement);
    // A room's options have no undo in the API, so the previous value is saved again.
    showMessage(message, () => onSave(adaptation ?? null).then(refreshQueries));
    await refreshQueries();
  }
  async function uploadFile(_readField: ReadField, form: HTMLFormElement) {
    const parsed = await readAdaptation(new FormData(form).get("adaptation") as File);
    await replaceAdaptation(parsed, "Saved the adaptation.");
    form.reset();
  }
  const removeAdaptation = () => replaceAdaptation(null, "Removed the adaptation.");
  return (
    <Card title="Adaptation">
      <p>{adaptation ? describeAdaptation(adaptation) : "None."}</p>
      <Form label="Adaptation" onSubmit={uploadFile}>
        <Field
          label="Adaptation file"
          name="adaptation"
          type="file"
          accept=".json"
          required
          hint={
            <>
              Made by <code>classpulse adapt</code> from a review of this room's recordings.
            </>
          }
        />
        <div class="row">
          <SubmitButton isSecondary>Use this file</SubmitButton>
          {adaptation && (
            <Button class="danger" onPress={removeAdaptation}>
              Remove the adaptation
            </Button>
          )}
        </div>
      </Form>
    </Card>
  );
}
