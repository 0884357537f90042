import { useQuery } from "@tanstack/preact-query";
import { roomsQuery, useIsLive } from "../../api/queries.ts";
import type { Room } from "../../api/types.ts";
import { Card, PageHeader, Placeholder } from "../../components/layout.tsx";
import { compareNames, formatCount } from "../../format.ts";
import { isFailingState } from "../cameras/StateBadge.tsx";
import { useSession } from "../context.ts";
import { Counts, SimulatedBadge } from "../room/Counts.tsx";
import { getRoomHref } from "../routes.ts";
import { useSearch } from "../search.tsx";

const countFailing = ({ states }: Room) => states.filter(isFailingState).length;

function RoomCard({ room, isLive }: { room: Room; isLive: boolean }) {
  const failingCount = isLive ? countFailing(room) : 0;
  return (
    <li class="card room-card">
      <div class="row">
        <h2>
          <a href={getRoomHref(room.room)}>{room.room}</a>
        </h2>
        {isLive && room.lesson && (
          <span class="badge success">{room.lesson.title || "Lesson on"}</span>
        )}
        {failingCount > 0 && (
          <span class="badge danger">
            {failingCount} of {formatCount(room.states.length, "camera")} failing
          </span>
        )}
        {room.simulated && <SimulatedBadge />}
      </div>
      <Counts room={room} isLive={isLive} />
    </li>
  );
}

function GettingStarted() {
  return (
    <Card title="Your own lesson">
      <p>
        Live: <a href="#/cameras">add a camera</a>, open its room, start a lesson, and open its
        report.
      </p>
      <p>
        From a recording, run <code>classpulse analyze lesson.mp4 --out results</code> and open{" "}
        <code>results/lesson/report.html</code>. After <code>make run</code> the command is{" "}
        <code>.venv/bin/classpulse</code>.
      </p>
    </Card>
  );
}

export function RoomsPage() {
  const { isAdmin } = useSession();
  const query = useQuery(roomsQuery);
  const isLive = useIsLive(query);
  const { searchBox, isMatch } = useSearch("Search rooms");
  const rooms = query.data;
  if (!rooms) return <Placeholder error={query.error} />;
  // The order does not depend on state, so that a card never moves under a finger.
  const matching = rooms
    .filter(({ room, lesson }) => isMatch(room, lesson?.title ?? ""))
    .sort((first, second) => compareNames(first.room, second.room));
  const failingCount = rooms.reduce((total, room) => total + countFailing(room), 0);
  return (
    <>
      <PageHeader title="Rooms" actions={searchBox}>
        {formatCount(rooms.length, "room")}
        {isLive && isAdmin && failingCount > 0 && (
          <>
            {" "}
            · <a href="#/cameras">{formatCount(failingCount, "camera")} failing</a>
          </>
        )}
      </PageHeader>
      <ul class="room-cards">
        {matching.map((room) => (
          <RoomCard key={room.room} room={room} isLive={isLive} />
        ))}
      </ul>
      {rooms.length > 0 && !matching.length && <p class="note">No room matches.</p>}
      {!rooms.length && !isAdmin && <p>There is no room for this token yet.</p>}
      {isAdmin && rooms.every(({ simulated }) => simulated) && <GettingStarted />}
    </>
  );
}
