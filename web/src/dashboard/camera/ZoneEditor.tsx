import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { UserError } from "../../api/errors.ts";
import { useSkeletonEvents } from "../../api/events.ts";
import { mergeLists } from "../../api/merge.ts";
import type { Camera, SkeletonEvent } from "../../api/types.ts";
import { changeCamera } from "../../api/writes.ts";
import { Button } from "../../components/Button.tsx";
import { Form } from "../../components/Form.tsx";
import { SaveButtons } from "../../components/SaveButtons.tsx";
import { formatLabel } from "../../format.ts";
import { announceChange } from "../actions.ts";
import { CameraView } from "./CameraView.tsx";
import { getZoneFields, getZoneName, hasArea, listZones, type Point, type Zone } from "./zones.ts";

const DEFAULT_FRAME_SIZE = [16, 9];

function PeopleSummary({ people }: { people: SkeletonEvent }) {
  const smallCount = people.too_small.filter(Boolean).length;
  return (
    <>
      <p>
        {people.boxes.length} {people.boxes.length === 1 ? "person" : "people"} in view.
      </p>
      {smallCount > 0 && (
        <p class="notice warning">
          Too small in the image to be read (dotted): {smallCount}. Move the camera closer, or add
          one for the far rows.
        </p>
      )}
      {Object.entries(people.unreadable).map(
        ([name, count]) =>
          count > 0 && (
            <p key={name} class="note">
              {formatLabel(name)} cannot be read on {count} of them at this size.
            </p>
          ),
      )}
    </>
  );
}

export function ZoneEditor({ camera, isLive }: { camera: Camera; isLive: boolean }) {
  const stream = useSkeletonEvents(camera.id);
  const people = isLive && stream.isLive && camera.state === "streaming" ? stream.event : undefined;
  // Empty while nothing is edited; otherwise the stored zones, followed by one entry per edit.
  const [history, setHistory] = useState<Zone[][]>([]);
  const [sketch, setSketch] = useState<Zone | null>(null);
  const sketchRef = useRef<HTMLButtonElement>(null);
  const zones = history.at(-1) ?? listZones(camera);
  const sketchKind = sketch?.kind;
  useLayoutEffect(() => {
    if (sketchKind) sketchRef.current?.focus();
  }, [sketchKind]);

  function editZones(edited: Zone[], isNewStep = true) {
    const previous = history.length ? history : [zones];
    setHistory([
      ...(isNewStep || previous.length === 1 ? previous : previous.slice(0, -1)),
      edited,
    ]);
  }

  function moveCorner(zoneIndex: number, cornerIndex: number, corner: Point, isNewStep: boolean) {
    const { kind, corners } = zones[zoneIndex] as Zone;
    editZones(
      zones.with(zoneIndex, { kind, corners: corners.with(cornerIndex, corner) }),
      isNewStep,
    );
  }

  function undoStep() {
    if (sketch)
      setSketch(sketch.corners.length ? { ...sketch, corners: sketch.corners.slice(0, -1) } : null);
    else setHistory(history.length > 2 ? history.slice(0, -1) : []);
  }

  /** A camera has one teacher's zone, so a new one replaces it. */
  function listZonesWithSketch(): Zone[] {
    if (!sketch?.corners.length) return zones;
    return [...zones.filter(({ kind }) => kind === "ignore" || sketch.kind === "ignore"), sketch];
  }

  function startSketch(kind: Zone["kind"]) {
    if (sketch && hasArea(sketch.corners)) editZones(listZonesWithSketch());
    setSketch({ kind, corners: [] });
  }

  function discardEdits() {
    setHistory([]);
    setSketch(null);
  }

  async function saveZones() {
    const edited = listZonesWithSketch();
    const flatIndex = edited.findIndex(({ corners }) => !hasArea(corners));
    if (flatIndex >= 0) {
      throw new UserError(
        `The zone “${getZoneName(edited, flatIndex)}” has no area. It needs three or more corners that are not on one line.`,
      );
    }
    const reply = await changeCamera(camera.id, (latest) => {
      const merged = mergeLists(history[0] ?? zones, edited, listZones(latest));
      if (merged.filter(({ kind }) => kind === "teacher").length < 2) return getZoneFields(merged);
      setHistory([listZones(latest), merged]);
      setSketch(null);
      throw new UserError(
        "Someone else has also drawn the teacher's zone. Both are shown: remove one, and save again.",
      );
    });
    await announceChange(reply, "Saved the zones.");
    discardEdits();
  }

  const isEdited = history.length > 0 || sketch !== null;
  const idleText =
    isLive && camera.reason ? formatLabel(camera.reason) : "No live view at the moment.";
  return (
    <Form label="Zones" onSubmit={saveZones}>
      <div class="camera-frame">
        <CameraView
          size={stream.event?.size ?? DEFAULT_FRAME_SIZE}
          people={people}
          zones={zones}
          sketch={sketch}
          sketchRef={sketchRef}
          onAddCorner={(corner) =>
            sketch && setSketch({ ...sketch, corners: [...sketch.corners, corner] })
          }
          onCancelSketch={() => setSketch(null)}
          onMoveCorner={moveCorner}
        />
        {!people && <p class="camera-idle">{idleText}</p>}
      </div>
      <div class="row">
        <Button aria-pressed={sketchKind === "teacher"} onPress={() => startSketch("teacher")}>
          Draw the teacher's zone
        </Button>
        <Button aria-pressed={sketchKind === "ignore"} onPress={() => startSketch("ignore")}>
          Draw a zone to ignore
        </Button>
      </div>
      <SaveButtons label="Save zones" isEdited={isEdited} onDiscard={discardEdits}>
        <Button isRepeatable isDisabled={!isEdited} onPress={undoStep}>
          Undo a step
        </Button>
      </SaveButtons>
      {zones.length > 0 && (
        <div class="row">
          {zones.map((zone, index) => (
            <Button
              key={JSON.stringify(zone)}
              class="small danger"
              onPress={() => editZones(zones.toSpliced(index, 1))}
            >
              Remove “{getZoneName(zones, index)}”
            </Button>
          ))}
        </div>
      )}
      <p class="note">
        {sketch
          ? "Tap three or more corners, or use the arrow keys and Enter. Then save."
          : "Drag a corner to move it. Stick figures only: no image leaves the detector, and this view is not stored."}
      </p>
      {people && <PeopleSummary people={people} />}
    </Form>
  );
}
