import { useState } from "preact/hooks";
import { storedValues, storeValue } from "../../api/storage.ts";
import { enqueueTap, pendingTaps, sentTaps } from "../../api/taps.ts";
import type { RoomEvent, Teaching } from "../../api/types.ts";
import { Button } from "../../components/Button.tsx";
import { Field, Form, type ReadField, SelectField, SubmitButton } from "../../components/Form.tsx";
import { Card } from "../../components/layout.tsx";
import { formatClock, formatCount, formatDuration } from "../../format.ts";
import { getStageLabel, useSession } from "../context.ts";
import { listPlanOptions } from "../lessons/PlanLessonForm.tsx";
import { getLessonHref, getRoomHref } from "../routes.ts";

/** A room event can have been read up to this long before its timestamp. */
const EVENT_DELAY_SECONDS = 0.5;

interface LessonState {
  start: number;
  stage: string | null;
  stageStart: number;
}

/** Return the running lesson as it will be once this room's taps have taken effect. */
function predictLessonState(
  { room, lesson, t }: RoomEvent,
  teaching: Teaching,
): LessonState | null {
  const mark = lesson?.marks.findLast(({ start }) => start <= t);
  let state = lesson && {
    start: lesson.start,
    stage: mark?.stage ?? null,
    stageStart: mark?.start ?? lesson.start,
  };
  const unreflected = sentTaps.value.filter(({ sentAt }) => t < sentAt + EVENT_DELAY_SECONDS);
  for (const tap of [...unreflected, ...pendingTaps.value]) {
    if (tap.room !== room) continue;
    if (tap.kind === "stop") state = null;
    else {
      const stage =
        tap.kind === "stage"
          ? tap.stage
          : (teaching.templates[tap.template ?? ""]?.[0]?.[0] ?? null);
      state = { start: state?.start ?? tap.at, stage, stageStart: tap.at };
    }
  }
  return state;
}

function LessonStatus({
  room,
  state,
  isLive,
}: {
  room: RoomEvent;
  state: LessonState | null;
  isLive: boolean;
}) {
  const { teaching } = useSession();
  const pendingCount = pendingTaps.value.filter((tap) => tap.room === room.room).length;
  function renderDetail() {
    if (!isLive)
      return pendingCount
        ? `${formatCount(pendingCount, "tap")} kept, to be sent`
        : "Last known state";
    if (!state) return <a href={getRoomHref(room.room, "lessons")}>Earlier lessons and reports</a>;
    return `${getStageLabel(teaching, state.stage)} for ${formatDuration(room.t - state.stageStart)}`;
  }
  return (
    <div class="lesson-status">
      <p role="status">
        {state
          ? `${room.lesson?.title || "A lesson"} is on, since ${formatClock(state.start)}`
          : "No lesson is on"}
      </p>
      <p class="note">{renderDetail()}</p>
    </div>
  );
}

/** Every button keeps its position in every state: one that does not apply is disabled. */
function LessonButtons({ room, state }: { room: string; state: LessonState | null }) {
  const { teaching } = useSession();
  const [template, setTemplate] = useState("");
  const stages = Object.entries(teaching.stages);
  const listStages = (isPinned: boolean) =>
    stages.filter(([, { pinned }]) => pinned === isPinned).map(([stage]) => stage);
  const isOtherStage = Boolean(state?.stage) && !listStages(true).includes(state?.stage ?? "");

  function markStage(stage: string | null) {
    if (stage !== (state?.stage ?? null))
      enqueueTap(room, { kind: "stage", stage }, getStageLabel(teaching, stage));
  }

  async function markNamedStage(readField: ReadField, form: HTMLFormElement) {
    markStage(readField("stage").trim() || null);
    form.reset();
  }

  const renderStageButton = (stage: string | null) => (
    <Button
      key={stage}
      aria-pressed={state?.stage === stage}
      isDisabled={!state && !stage}
      onPress={() => markStage(stage)}
    >
      {getStageLabel(teaching, stage)}
    </Button>
  );

  return (
    <>
      <div class="button-grid">
        <Button
          class="primary"
          isDisabled={Boolean(state)}
          onPress={() =>
            enqueueTap(room, { kind: "start", template: template || undefined }, "Started")
          }
        >
          Start a lesson
        </Button>
        <Button
          class="danger"
          isDisabled={!state}
          onPress={() => enqueueTap(room, { kind: "stop" }, "Stopped")}
        >
          Stop the lesson
        </Button>
      </div>
      <fieldset class="field">
        <legend>Stage</legend>
        <div class="button-grid">{[...listStages(true), null].map(renderStageButton)}</div>
      </fieldset>
      <details
        open={isOtherStage || storedValues.value.showMoreStages === "true"}
        onToggle={(event) => storeValue("showMoreStages", String(event.currentTarget.open))}
      >
        <summary>More stages and plans</summary>
        <div class="stack">
          <div class="button-grid">{listStages(false).map(renderStageButton)}</div>
          <Form label="Another stage" onSubmit={markNamedStage}>
            <div class="field-with-button">
              <Field label="Another stage" name="stage" required maxLength={100} />
              <SubmitButton isSecondary>Mark</SubmitButton>
            </div>
          </Form>
          <SelectField
            label="Plan for the next start"
            name="template"
            value={template}
            onValue={setTemplate}
            options={listPlanOptions(teaching)}
          />
        </div>
      </details>
    </>
  );
}

export function LessonControls({ room, isLive }: { room: RoomEvent; isLive: boolean }) {
  const { teaching, canTeach } = useSession();
  const state = predictLessonState(room, teaching);
  return (
    <Card
      title="Lesson"
      actions={
        room.lesson && (
          <a class="heading-link" href={getLessonHref(room.lesson.id)}>
            Open the lesson
          </a>
        )
      }
    >
      <LessonStatus room={room} state={state} isLive={isLive} />
      {canTeach && <LessonButtons room={room.room} state={state} />}
    </Card>
  );
}
