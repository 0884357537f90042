import { useState } from "preact/hooks";
import { api, readReply } from "../../api/client.ts";
import { ApiError, createFieldError } from "../../api/errors.ts";
import type { Room } from "../../api/types.ts";
import { Button } from "../../components/Button.tsx";
import { Field, Form, type ReadField, SelectField, SubmitButton } from "../../components/Form.tsx";
import { Card } from "../../components/layout.tsx";
import { formatCount, formatDate, LOCAL_TIME_ZONE } from "../../format.ts";
import { announceChange } from "../actions.ts";
import { UpcomingLessons } from "../lessons/UpcomingLessons.tsx";

export function TimetableCard({ room }: { room: Room }) {
  const [chosenTimeZone, setChosenTimeZone] = useState<string | null>(null);
  const timezone = chosenTimeZone ?? room.timetable_timezone ?? LOCAL_TIME_ZONE;
  const timeZones = [...new Set([timezone, "UTC", ...Intl.supportedValuesOf("timeZone")])].sort();
  const path = { room: room.room };

  async function importTimetable(_readField: ReadField, form: HTMLFormElement) {
    const file = new FormData(form).get("file");
    const request = api.PUT("/v1/rooms/{room}/timetable", {
      params: { path, query: { timezone } },
      headers: { "Content-Type": "text/plain" },
      body: "",
      bodySerializer: () => file, // as bytes: the service detects the encoding
    });
    const reply = await readReply(request).catch((error: unknown) => {
      const isAboutFile = error instanceof ApiError && !error.fields.timezone;
      throw isAboutFile ? createFieldError("file", error.message) : error;
    });
    await announceChange(reply, `Planned ${formatCount(reply.data.lessons, "lesson")}.`);
  }

  async function removeTimetable() {
    const reply = await readReply(api.DELETE("/v1/rooms/{room}/timetable", { params: { path } }));
    await announceChange(reply, "Removed the timetable. The cameras now run all day.");
  }

  return (
    <Card
      title="Timetable"
      actions={
        room.timetable_until && (
          <Button class="small danger" onPress={removeTimetable}>
            Remove the timetable
          </Button>
        )
      }
    >
      {room.timetable_until ? (
        <>
          <p>
            The room is watched only during lessons. The timetable runs until{" "}
            {formatDate(room.timetable_until)}.
          </p>
          <UpcomingLessons room={room.room} timeZone={room.timetable_timezone ?? LOCAL_TIME_ZONE} />
        </>
      ) : (
        <p>The room is watched all day. With a timetable, it is watched only during lessons.</p>
      )}
      <Form label="Import a timetable" onSubmit={importTimetable}>
        <div class="fields">
          <Field
            label="Timetable file"
            name="file"
            type="file"
            required
            hint="iCalendar, or a CSV or Excel table with the columns day, start and end."
          />
          <SelectField
            label="Time zone"
            name="timezone"
            value={timezone}
            onValue={setChosenTimeZone}
            options={timeZones.map((name) => [name, name])}
            hint="For times that name none."
          />
        </div>
        <div class="row">
          <SubmitButton>{room.timetable_until ? "Replace the timetable" : "Import"}</SubmitButton>
        </div>
      </Form>
    </Card>
  );
}
