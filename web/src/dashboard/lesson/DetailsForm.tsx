import { createFieldError } from "../../api/errors.ts";
import { getServerTime } from "../../api/events.ts";
import type { Lesson, LessonChange } from "../../api/types.ts";
import { changeLesson } from "../../api/writes.ts";
import { Field, Form } from "../../components/Form.tsx";
import { SaveButtons } from "../../components/SaveButtons.tsx";
import { useDraft } from "../../components/useDraft.ts";
import { formatDateTimeInput, parseDateTimeInput } from "../../format.ts";
import { announceChange } from "../actions.ts";

const getFieldValues = ({ title, start, end }: Lesson) => ({
  title,
  start: formatDateTimeInput(start),
  end: formatDateTimeInput(end),
});

export function DetailsForm({ lesson }: { lesson: Lesson }) {
  const draft = useDraft(getFieldValues(lesson));

  function buildChange(latest: Lesson): LessonChange {
    const edits = draft.resolveChanges(getFieldValues(latest));
    const start = edits.start ? parseDateTimeInput(edits.start) : latest.start;
    const end = edits.end ? parseDateTimeInput(edits.end) : latest.end;
    if (end <= start)
      throw createFieldError(edits.end ? "end" : "start", "The lesson must end after it starts.");
    // A plan moves with its lesson, whereas stages that have happened keep their times.
    const isPlanMoved = start !== latest.start && latest.start > getServerTime();
    const movedMarks = latest.marks.map((mark) => ({
      ...mark,
      start: mark.start + start - latest.start,
    }));
    return {
      title: edits.title,
      start,
      end,
      marks: isPlanMoved ? movedMarks.filter((mark) => mark.start < end) : undefined,
    };
  }

  async function saveDetails() {
    await announceChange(await changeLesson(lesson.id, buildChange), "Saved the title and times.");
    draft.discard();
  }

  return (
    <Form label="Title and times" onSubmit={saveDetails}>
      <Field label="Title" maxLength={200} {...draft.bindField("title")} />
      <Field label="Start" type="datetime-local" step={1} required {...draft.bindField("start")} />
      <Field label="End" type="datetime-local" step={1} required {...draft.bindField("end")} />
      <SaveButtons label="Save" isEdited={draft.isEdited} onDiscard={draft.discard} />
    </Form>
  );
}
