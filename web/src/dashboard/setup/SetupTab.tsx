import { useState } from "preact/hooks";
import { api, readReply } from "../../api/client.ts";
import type { Room, RoomChoices } from "../../api/types.ts";
import { Button } from "../../components/Button.tsx";
import { Card } from "../../components/layout.tsx";
import { showError } from "../../components/toasts.tsx";
import { announceChange } from "../actions.ts";
import { StateBadge } from "../cameras/StateBadge.tsx";
import { getCameraHref, navigateTo } from "../routes.ts";
import { AdaptationCard } from "./AdaptationCard.tsx";
import { TimetableCard } from "./TimetableCard.tsx";

async function removeRoom({ room, latest }: Room): Promise<void> {
  if (latest && !confirm(`Remove ${room} with all of its counts and lessons?`)) return;
  const reply = await readReply(
    api.POST("/v1/rooms/{room}/remove", { params: { path: { room } } }),
  );
  navigateTo("#/");
  await announceChange(reply, `Removed the room ${room}.`);
}

function saveOptions({ room }: Room, body: RoomChoices) {
  return readReply(api.PUT("/v1/rooms/{room}/options", { params: { path: { room } }, body }));
}

function TeacherOption({ room }: { room: Room }) {
  // The room's next event confirms the choice a second later.
  const [choice, setChoice] = useState<boolean | null>(null);
  if (choice === room.teacher) setChoice(null);
  async function saveChoice(teacher: boolean) {
    setChoice(teacher);
    try {
      await announceChange(await saveOptions(room, { teacher }), "Saved.");
    } catch (error) {
      setChoice(null);
      showError(error);
    }
  }
  return (
    <label class="choice">
      <input
        type="checkbox"
        checked={choice ?? room.teacher}
        onChange={(event) => saveChoice(event.currentTarget.checked)}
      />
      Describe the teacher's behaviour too. This is about one person: ask them first.
    </label>
  );
}

export function SetupTab({ room, isLive }: { room: Room; isLive: boolean }) {
  return (
    <div class="columns">
      <TimetableCard room={room} />
      <div class="stack">
        <Card
          title="Cameras"
          actions={<a href={`#/cameras?room=${encodeURIComponent(room.room)}`}>Add a camera</a>}
        >
          {room.cameras.map((id, index) => (
            <p key={id} class="row spread">
              <a href={getCameraHref(id)}>{id}</a>{" "}
              <StateBadge state={isLive ? room.states[index] : undefined} />
            </p>
          ))}
          {!room.cameras.length && <p class="note">This room has no camera.</p>}
        </Card>
        <Card title="The teacher">
          <TeacherOption room={room} />
        </Card>
        <AdaptationCard
          adaptation={room.adaptation}
          onSave={(adaptation) => saveOptions(room, { adaptation })}
        />
        <Card title="Remove the room">
          <p class="note">
            {room.cameras.length
              ? "First move or remove its cameras."
              : "Its counts, lessons and timetable are removed too."}
          </p>
          <Button
            class="danger"
            isDisabled={room.cameras.length > 0}
            onPress={() => removeRoom(room)}
          >
            Remove the room
          </Button>
        </Card>
      </div>
    </div>
  );
}
