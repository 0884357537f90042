import { useState } from "preact/hooks";
import { api, readReply } from "../../api/client.ts";
import { createFieldError } from "../../api/errors.ts";
import type { Teaching } from "../../api/types.ts";
import {
  Field,
  Form,
  type Option,
  type ReadField,
  SelectField,
  SubmitButton,
} from "../../components/Form.tsx";
import { formatLabel, parseDateTimeInput } from "../../format.ts";
import { announceChange } from "../actions.ts";
import { useSession } from "../context.ts";
import { getLessonHref, navigateTo } from "../routes.ts";

export function listPlanOptions({ templates }: Teaching): Option[] {
  const options = Object.entries(templates).map(([name, steps]): Option => {
    const minutes = steps.reduce((total, [, stepMinutes]) => total + stepMinutes, 0);
    return [name, `${formatLabel(name)} (${minutes} min)`];
  });
  return [["", "No plan"], ...options];
}

export function PlanLessonForm({ room }: { room: string }) {
  const { teaching } = useSession();
  const [template, setTemplate] = useState("");

  async function addLesson(readField: ReadField) {
    const readTime = (name: string) =>
      parseDateTimeInput(`${readField("date")}T${readField(name)}`);
    const [start, end] = [readTime("start"), readTime("end")];
    if (end <= start) throw createFieldError("end", "The lesson must end after it starts.");
    const body = { title: readField("title"), start, end, template: template || undefined };
    const reply = await readReply(
      api.POST("/v1/rooms/{room}/lessons", { params: { path: { room } }, body }),
    );
    navigateTo(getLessonHref(reply.data.id));
    await announceChange(reply, "Added the lesson.");
  }

  return (
    <details>
      <summary>Plan a lesson, or add a past one</summary>
      <Form label="Plan a lesson" onSubmit={addLesson}>
        <div class="fields">
          <Field label="Title" name="title" maxLength={200} />
          <Field label="Date" name="date" type="date" required />
          <Field label="Start" name="start" type="time" required />
          <Field label="End" name="end" type="time" required />
        </div>
        <SelectField
          label="Plan"
          name="template"
          options={listPlanOptions(teaching)}
          value={template}
          onValue={setTemplate}
        />
        <div class="row">
          <SubmitButton>Add the lesson</SubmitButton>
        </div>
      </Form>
    </details>
  );
}
