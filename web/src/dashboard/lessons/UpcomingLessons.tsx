import { useQuery } from "@tanstack/preact-query";
import { useState } from "preact/hooks";
import { createUpcomingLessonsQuery } from "../../api/queries.ts";
import { Button } from "../../components/Button.tsx";
import { Placeholder, Table } from "../../components/layout.tsx";
import { getLessonHref } from "../routes.ts";

const INITIAL_COUNT = 8;
const MAX_COUNT = 200;

/** Times are in `timeZone`, or else in the browser's. */
export function UpcomingLessons({ room, timeZone }: { room: string; timeZone?: string }) {
  const [limit, setLimit] = useState(INITIAL_COUNT);
  const { data, error } = useQuery(createUpcomingLessonsQuery(room, limit));
  if (!data) return <Placeholder error={error} />;
  if (!data.items.length) return <p class="note">No lesson is planned.</p>;
  const dayFormat = new Intl.DateTimeFormat(undefined, {
    timeZone,
    weekday: "short",
    day: "numeric",
    month: "short",
  });
  const timeFormat = new Intl.DateTimeFormat(undefined, { timeZone, timeStyle: "short" });
  return (
    <>
      <Table
        label="Planned lessons"
        columns={["Day", timeZone ? `Time in ${timeZone}` : "Time", "Title"]}
      >
        {data.items.map(({ id, start, end, title }) => (
          <tr key={id}>
            <th scope="row">
              <a href={getLessonHref(id)}>{dayFormat.format(1000 * start)}</a>
            </th>
            <td>
              {timeFormat.format(1000 * start)} – {timeFormat.format(1000 * end)}
            </td>
            <td>{title}</td>
          </tr>
        ))}
      </Table>
      {data.next && limit < MAX_COUNT && (
        <Button onPress={() => setLimit(Math.min(5 * limit, MAX_COUNT))}>Show later lessons</Button>
      )}
    </>
  );
}
