import type { Camera } from "../../api/types.ts";
import { Field, type Option, RadioField } from "../../components/Form.tsx";
import { compareNames } from "../../format.ts";

/** The value of the choice "other students", which `resolveArea` replaces with an unused area. */
const SEPARATE_AREA = " separate";
const DEFAULT_AREA = "main";

const listNeighbors = (cameras: Camera[], id: string, room: string) =>
  cameras.filter((camera) => camera.room === room.trim() && camera.id !== id);

/** Return the choice that describes `camera`'s present area. */
export function getAreaChoice(cameras: Camera[], { id, room, area }: Camera): string {
  return listNeighbors(cameras, id, room).some((other) => other.area === area)
    ? area
    : SEPARATE_AREA;
}

/** Return the `area` to store for `choice`. It is `currentArea` wherever that has the same effect. */
export function resolveArea(
  cameras: Camera[],
  id: string,
  room: string,
  choice: string,
  currentArea = DEFAULT_AREA,
): string {
  const usedAreas = listNeighbors(cameras, id, room).map(({ area }) => area);
  if (usedAreas.includes(choice)) return choice;
  let area = currentArea;
  for (let number = 2; usedAreas.includes(area); number++) area = `area ${number}`;
  return area;
}

interface RoomFieldsProps {
  cameras: Camera[];
  id: string;
  room: string;
  areaChoice: string;
  onRoom: (room: string) => void;
  onAreaChoice: (choice: string) => void;
}

/** The camera's room and, if the room has other cameras, whether they see the same students. */
export function RoomFields({
  cameras,
  id,
  room,
  areaChoice,
  onRoom,
  onAreaChoice,
}: RoomFieldsProps) {
  const rooms = [...new Set(cameras.map((camera) => camera.room))].sort(compareNames);
  const neighborsByArea = Map.groupBy(listNeighbors(cameras, id, room), ({ area }) => area);
  const options = [...neighborsByArea].map(
    ([area, neighbors]): Option => [
      area,
      `The same students as ${neighbors.map((other) => other.id).join(" and ")}: they are counted once`,
    ],
  );
  function changeRoom(newRoom: string) {
    onRoom(newRoom);
    onAreaChoice(""); // the answer was about another room's cameras
  }
  return (
    <>
      <Field
        label="Room"
        name="room"
        required
        maxLength={100}
        placeholder="7b"
        suggestions={rooms}
        value={room}
        onValue={changeRoom}
      />
      {options.length > 0 && (
        <RadioField
          label="Which students does this camera see?"
          name="area"
          value={areaChoice}
          onValue={onAreaChoice}
          options={[...options, [SEPARATE_AREA, "Other students: the counts are added up"]]}
        />
      )}
    </>
  );
}
