import { useState } from "preact/hooks";
import { createFieldError, UserError } from "../../api/errors.ts";
import { getServerTime } from "../../api/events.ts";
import { mergeLists } from "../../api/merge.ts";
import type { Lesson, LessonChange, Mark, Teaching } from "../../api/types.ts";
import { changeLesson } from "../../api/writes.ts";
import { Button } from "../../components/Button.tsx";
import { Field, Form } from "../../components/Form.tsx";
import { SaveButtons } from "../../components/SaveButtons.tsx";
import {
  formatClockWithSeconds,
  formatDuration,
  formatLabel,
  parseDuration,
} from "../../format.ts";
import { announceChange } from "../actions.ts";
import { getStageLabel, useSession } from "../context.ts";

/** `timeText` and `stageText` are set once edited, so that an untouched mark is saved exactly. */
interface Row {
  id: number;
  mark: Mark;
  timeText?: string;
  stageText?: string;
}

interface Draft {
  base: Mark[];
  rows: Row[];
}

const createRows = (marks: Mark[]): Row[] => marks.map((mark, id) => ({ id, mark }));

function getRowStart({ mark, timeText }: Row, lesson: Lesson): number | null {
  if (timeText === undefined) return mark.start;
  const offset = parseDuration(timeText);
  return offset === null ? null : lesson.start + offset;
}

function readMarks(rows: Row[], lesson: Lesson): Mark[] {
  const marks: Mark[] = [];
  for (const row of rows) {
    const field = `time-${row.id}`;
    const start = getRowStart(row, lesson);
    if (start === null) throw createFieldError(field, "Write minutes and seconds, as in 1:45.");
    if (row.timeText !== undefined && start >= lesson.end) {
      throw createFieldError(
        field,
        `The lesson ends at ${formatDuration(lesson.end - lesson.start)}.`,
      );
    }
    if (marks.some((mark) => mark.start === start))
      throw createFieldError(field, "Another stage starts at this time.");
    const stage = row.stageText === undefined ? row.mark.stage : row.stageText.trim() || null;
    marks.push({ stage, start });
  }
  return marks;
}

/** A new stage starts halfway between the last one and the end, so that it replaces none. */
function createNextRow(rows: Row[], lesson: Lesson): Row {
  const now = getServerTime();
  const lastStart = Math.max(lesson.start, ...rows.map((row) => getRowStart(row, lesson) ?? 0));
  const end = lastStart < now ? Math.min(lesson.end, now) : lesson.end;
  const offset = rows.length ? Math.ceil((lastStart + end) / 2 - lesson.start) : 0;
  const id = Math.max(-1, ...rows.map((row) => row.id)) + 1;
  return { id, mark: { stage: null, start: lesson.start + offset } };
}

const listStageLabels = ({ stages }: Teaching) => Object.values(stages).map(({ label }) => label);

export function StagesForm({ lesson }: { lesson: Lesson }) {
  const { teaching } = useSession();
  const [draft, setDraft] = useState<Draft | null>(null);
  const { base, rows } = draft ?? { base: lesson.marks, rows: createRows(lesson.marks) };
  const setRows = (newRows: Row[]) => setDraft({ base, rows: newRows });
  const editRow = (row: Row, edit: Partial<Row>) =>
    setRows(rows.map((other) => (other === row ? { ...row, ...edit } : other)));

  function buildChange(latest: Lesson): LessonChange {
    const marks = mergeLists(base, readMarks(rows, lesson), latest.marks).sort(
      (first, second) => first.start - second.start,
    );
    if (new Set(marks.map(({ start }) => start)).size < marks.length) {
      setDraft({ base: latest.marks, rows: createRows(marks) });
      throw new UserError(
        "Someone else has changed the same stage. Both are listed: remove one, and save again.",
      );
    }
    return { marks };
  }

  async function saveStages() {
    await announceChange(await changeLesson(lesson.id, buildChange), "Saved the stages.");
    setDraft(null);
  }

  async function applyTemplate(template: string) {
    const reply = await changeLesson(lesson.id, () => ({ template }));
    await announceChange(
      reply,
      `Replaced the stages with the ${formatLabel(template).toLowerCase()} plan.`,
    );
  }

  return (
    <Form label="Stages" onSubmit={saveStages}>
      {!rows.length && <p class="note">No stage is marked.</p>}
      {rows.map((row, index) => {
        const start = getRowStart(row, lesson);
        return (
          <fieldset key={row.id} class="stage-row" aria-label={`Stage ${index + 1}`}>
            <Field
              label="From (min:s)"
              name={`time-${row.id}`}
              value={row.timeText ?? formatDuration(row.mark.start - lesson.start)}
              onValue={(timeText) => editRow(row, { timeText })}
              hint={start === null ? "–" : formatClockWithSeconds(start)}
            />
            <Field
              label="Stage"
              name={`stage-${row.id}`}
              maxLength={100}
              placeholder="No stage"
              suggestions={listStageLabels(teaching)}
              value={
                row.stageText ?? (row.mark.stage ? getStageLabel(teaching, row.mark.stage) : "")
              }
              onValue={(stageText) => editRow(row, { stageText })}
            />
            <Button
              class="quiet"
              aria-label={`Remove stage ${index + 1}`}
              onPress={() => setRows(rows.filter((other) => other !== row))}
            >
              ✕
            </Button>
          </fieldset>
        );
      })}
      <SaveButtons label="Save stages" isEdited={draft !== null} onDiscard={() => setDraft(null)}>
        <Button onPress={() => setRows([...rows, createNextRow(rows, lesson)])}>Add a stage</Button>
      </SaveButtons>
      <div class="row">
        {Object.keys(teaching.templates).map((template) => (
          <Button
            key={template}
            class="small"
            isDisabled={draft !== null}
            onPress={() => applyTemplate(template)}
          >
            Use the {formatLabel(template).toLowerCase()} plan
          </Button>
        ))}
      </div>
    </Form>
  );
}
