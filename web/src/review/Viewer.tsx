import { useEffect, useState } from "preact/hooks";
import type { Box, Clip } from "./api.ts";

function MarkedImage({ source, boxes, alt }: { source: string; boxes: Box[]; alt: string }) {
  return (
    <div class="marked-image">
      <img src={source} alt={alt} decoding="sync" />
      <svg viewBox="0 0 1 1" preserveAspectRatio="none" aria-hidden="true">
        {boxes.map(([x1, y1, x2, y2]) => (
          <rect key={`${x1} ${y1} ${x2}`} x={x1} y={y1} width={x2 - x1} height={y2 - y1} />
        ))}
      </svg>
    </div>
  );
}

interface ViewerProps {
  clip: Clip;
  showsRoom: boolean;
  isPaused: boolean;
}

/** Loops the crop, or shows the room. A whole-frame item has no crop. */
export function Viewer({ clip, showsRoom, isPaused }: ViewerProps) {
  const [tick, setTick] = useState(0);
  useEffect(() => {
    if (isPaused) return;
    const timer = setInterval(() => setTick((previous) => previous + 1), 1000 / clip.fps);
    return () => clearInterval(timer);
  }, [clip, isPaused]);
  const crop = clip.crops.at(isPaused ? -1 : tick % clip.crops.length);
  return crop && clip.crop_box && !showsRoom ? (
    <MarkedImage source={crop} boxes={[clip.crop_box]} alt="The marked person" />
  ) : (
    <MarkedImage source={clip.room} boxes={clip.room_boxes} alt="The room" />
  );
}
