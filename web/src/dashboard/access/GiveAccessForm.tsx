import { useQuery } from "@tanstack/preact-query";
import { useState } from "preact/hooks";
import { api, readData } from "../../api/client.ts";
import { createFieldError } from "../../api/errors.ts";
import { refreshQueries, roomsQuery } from "../../api/queries.ts";
import type { Access, IssuedToken } from "../../api/types.ts";
import { Button } from "../../components/Button.tsx";
import { Field, Form, RadioField, type ReadField, SubmitButton } from "../../components/Form.tsx";
import { Card } from "../../components/layout.tsx";
import { compareNames } from "../../format.ts";

type Role = NonNullable<Access["role"]>;

export const ROLES: Record<Role, { title: string; description: string }> = {
  reader: { title: "Reader", description: "sees counts and reports" },
  teacher: { title: "Teacher", description: "also runs and edits lessons" },
  admin: { title: "Administrator", description: "can do everything, in every room" },
};

function IssuedLink({ issued, onClose }: { issued: IssuedToken; onClose: () => void }) {
  const link = new URL(`#token=${encodeURIComponent(issued.token)}`, location.href).href;
  return (
    <Card title={`Access for ${issued.name}`}>
      <Field
        label="Sign-in link"
        name="link"
        value={link}
        readOnly
        onFocus={(event) => event.currentTarget.select()}
        hint="Copy it now: it is shown only once. Anyone who has it can sign in."
      />
      <div class="row">
        {isSecureContext && (
          <Button class="primary" onPress={() => navigator.clipboard.writeText(link)}>
            Copy the link
          </Button>
        )}
        <Button onPress={onClose}>Done</Button>
      </div>
    </Card>
  );
}

function NewTokenForm({ onIssued }: { onIssued: (issued: IssuedToken) => void }) {
  const knownRooms = (useQuery(roomsQuery).data ?? []).map(({ room }) => room).sort(compareNames);
  const [role, setRole] = useState<Role>("teacher");
  const [scope, setScope] = useState("some");
  const [addedRooms, setAddedRooms] = useState<string[]>([]);
  const [roomText, setRoomText] = useState("");
  const [questionedRooms, setQuestionedRooms] = useState<string[]>([]);
  const rooms = [...new Set([...addedRooms, roomText.trim()])].filter(Boolean);
  const isLimited = role !== "admin" && scope === "some";

  function checkRooms() {
    if (!rooms.length) throw createFieldError("rooms", "Name at least one room.");
    const unknown = rooms.filter((room) => !knownRooms.includes(room));
    if (unknown.every((room) => questionedRooms.includes(room))) return;
    setQuestionedRooms(unknown);
    throw createFieldError(
      "rooms",
      `There is no room “${unknown.join("” or “")}”. Correct the name, or give access again if the room is yet to be added.`,
    );
  }

  async function issueToken(readField: ReadField) {
    if (isLimited) checkRooms();
    const body = { name: readField("name").trim(), role, rooms: isLimited ? rooms : null };
    onIssued(await readData(api.POST("/v1/tokens", { body })));
    await refreshQueries();
  }

  function addRoom() {
    setAddedRooms(rooms);
    setRoomText("");
  }

  return (
    <Form label="Give access" onSubmit={issueToken}>
      <Field label="Name" name="name" required maxLength={100} placeholder="Ms Okafor" />
      <RadioField
        label="Role"
        name="role"
        value={role}
        onValue={(value) => setRole(value as Role)}
        options={Object.entries(ROLES).map(([value, { title, description }]) => [
          value,
          `${title}: ${description}`,
        ])}
      />
      {role !== "admin" && (
        <RadioField
          label="Valid in"
          name="scope"
          value={scope}
          onValue={setScope}
          options={[
            ["some", "Chosen rooms"],
            ["all", "Every room"],
          ]}
        />
      )}
      {isLimited && (
        <>
          <Field
            label="Room"
            name="rooms"
            value={roomText}
            onValue={setRoomText}
            suggestions={knownRooms}
          />
          <div class="row">
            <Button class="small" onPress={addRoom}>
              Add another room
            </Button>
            {addedRooms.map((room) => (
              <Button
                key={room}
                class="small quiet"
                aria-label={`Remove ${room}`}
                onPress={() => setAddedRooms(addedRooms.filter((other) => other !== room))}
              >
                {room} ✕
              </Button>
            ))}
          </div>
        </>
      )}
      <SubmitButton>Give access</SubmitButton>
    </Form>
  );
}

export function GiveAccessForm() {
  const [issued, setIssued] = useState<IssuedToken | null>(null);
  if (issued) return <IssuedLink issued={issued} onClose={() => setIssued(null)} />;
  return (
    <Card title="Give access">
      <NewTokenForm onIssued={setIssued} />
    </Card>
  );
}
