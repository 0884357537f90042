/** A camera's stick figures and zones. Everything works by pointer and by keyboard. */
import type { Ref, TargetedPointerEvent } from "preact";
import { useRef, useState } from "preact/hooks";
import type { SkeletonEvent } from "../../api/types.ts";
import { clampPoint, getZoneName, type Point, type Zone } from "./zones.ts";
import "./camera.css";

/** Pairs of COCO keypoint indices. */
// biome-ignore format: one line per body part
const BONES = [
  [0, 1], [0, 2], [1, 3], [2, 4], [3, 5], [4, 6],
  [5, 7], [7, 9], [6, 8], [8, 10],
  [5, 6], [5, 11], [6, 12], [11, 12],
  [11, 13], [13, 15], [12, 14], [14, 16],
];
const MIN_JOINT_CONFIDENCE = 0.3;
const MIN_BONE_COUNT = 3;
const KEY_STEP = 0.025;
const KEY_DIRECTIONS: Record<string, Point> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

/** Return `point` moved by an arrow key (a fifth as far with Shift), or null for another key. */
function movePoint([x, y]: Point, event: KeyboardEvent): Point | null {
  const direction = KEY_DIRECTIONS[event.key];
  if (!direction) return null;
  event.preventDefault();
  const step = event.shiftKey ? KEY_STEP / 5 : KEY_STEP;
  return clampPoint([x + step * direction[0], y + step * direction[1]]);
}

/** Return an SVG path of the confident bones, or of the box if there are too few. */
function buildFigurePath(joints: number[][], [left, top, right, bottom]: number[]): string {
  const bones = BONES.map((bone) => bone.map((index) => joints[index] ?? [])).filter((ends) =>
    ends.every(([, , confidence = 0]) => confidence > MIN_JOINT_CONFIDENCE),
  );
  if (bones.length < MIN_BONE_COUNT) return `M${left},${top}H${right}V${bottom}H${left}Z`;
  return bones.map((ends) => `M${ends.map(([x, y]) => `${x},${y}`).join("L")}`).join("");
}

const getPosition = ([x, y]: Point) => ({ left: `${100 * x}%`, top: `${100 * y}%` });

interface CameraViewProps {
  size: number[];
  people?: SkeletonEvent;
  zones: Zone[];
  /** The zone being drawn. */
  sketch: Zone | null;
  sketchRef: Ref<HTMLButtonElement>;
  onAddCorner: (corner: Point) => void;
  onCancelSketch: () => void;
  /** `isNewStep` is false for the moves that continue a drag. */
  onMoveCorner: (zoneIndex: number, cornerIndex: number, corner: Point, isNewStep: boolean) => void;
}

export function CameraView({
  size,
  people,
  zones,
  sketch,
  sketchRef,
  onAddCorner,
  onCancelSketch,
  onMoveCorner,
}: CameraViewProps) {
  const viewRef = useRef<HTMLDivElement>(null);
  const hasDraggedRef = useRef(false);
  const [cursor, setCursor] = useState<Point>([0.5, 0.5]);

  function getPointerPoint({ clientX, clientY }: MouseEvent): Point {
    const { left, top, width, height } = (viewRef.current as HTMLElement).getBoundingClientRect();
    return clampPoint([(clientX - left) / width, (clientY - top) / height]);
  }

  function startDrag(event: TargetedPointerEvent<HTMLElement>) {
    event.currentTarget.setPointerCapture(event.pointerId);
    hasDraggedRef.current = false;
  }

  const renderHandles = ({ kind, corners }: Zone, zoneIndex: number) =>
    corners.map((corner, cornerIndex) => (
      <button
        key={`${zoneIndex}-${cornerIndex}`}
        type="button"
        class={`corner ${kind}`}
        style={getPosition(corner)}
        aria-label={`${getZoneName(zones, zoneIndex)}, corner ${cornerIndex + 1}. Arrow keys move it.`}
        onPointerDown={startDrag}
        onPointerMove={(event) => {
          if (!event.currentTarget.hasPointerCapture(event.pointerId)) return;
          onMoveCorner(zoneIndex, cornerIndex, getPointerPoint(event), !hasDraggedRef.current);
          hasDraggedRef.current = true;
        }}
        onKeyDown={(event) => {
          const moved = movePoint(corner, event);
          if (moved) onMoveCorner(zoneIndex, cornerIndex, moved, !event.repeat);
        }}
      />
    ));

  return (
    <div ref={viewRef} class="camera-view" style={{ "--aspect": size.join(" / ") }}>
      <svg
        viewBox="0 0 1 1"
        preserveAspectRatio="none"
        role="img"
        aria-label="Stick figures and zones"
      >
        {people?.joints.map((joints, index) => (
          <path
            key={index}
            class={people.too_small[index] ? "figure too-small" : "figure"}
            d={buildFigurePath(joints, people.boxes[index] ?? [])}
          />
        ))}
        {[...zones, ...(sketch ? [sketch] : [])].map(({ kind, corners }) => (
          <polygon key={`${kind} ${corners}`} class={kind} points={corners.join(" ")} />
        ))}
      </svg>
      {zones.map(({ kind, corners }, index) => (
        <span
          key={getZoneName(zones, index)}
          class={`zone-label ${kind}`}
          style={getPosition(corners[0] as Point)}
        >
          {getZoneName(zones, index)}
        </span>
      ))}
      {sketch ? (
        <button
          ref={sketchRef}
          type="button"
          class="sketch"
          aria-label="Set a corner. Arrow keys move the cursor; Escape cancels."
          // A click from the keyboard has `detail` 0, and the second of a double tap has 2.
          onClick={(event) =>
            event.detail < 2 && onAddCorner(event.detail ? getPointerPoint(event) : cursor)
          }
          onKeyDown={(event) =>
            event.key === "Escape"
              ? onCancelSketch()
              : setCursor(movePoint(cursor, event) ?? cursor)
          }
        >
          {sketch.corners.map((corner) => (
            <span
              key={String(corner)}
              class={`corner ${sketch.kind}`}
              style={getPosition(corner)}
            />
          ))}
          <span class="corner cursor" style={getPosition(cursor)} />
        </button>
      ) : (
        zones.map(renderHandles)
      )}
    </div>
  );
}
