import { useRoomEvents } from "../../api/events.ts";
import { PageHeader, Placeholder } from "../../components/layout.tsx";
import { useSession } from "../context.ts";
import { LessonsTab } from "../lessons/LessonsTab.tsx";
import { getRoomHref } from "../routes.ts";
import { SetupTab } from "../setup/SetupTab.tsx";
import { LiveTab } from "./LiveTab.tsx";

export function RoomPage({ name, tab }: { name: string; tab: string }) {
  const { isAdmin } = useSession();
  const { event: room, isLive, error } = useRoomEvents(name);
  const tabs = { "": "Live", lessons: "Lessons", ...(isAdmin && { setup: "Set-up" }) };

  function renderTab() {
    if (tab === "lessons" && !error) return <LessonsTab room={name} />;
    if (!room) return <Placeholder error={error} />;
    if (tab === "setup" && isAdmin) return <SetupTab room={room} isLive={isLive} />;
    return <LiveTab room={room} isLive={isLive} />;
  }

  return (
    <>
      <PageHeader
        title={name}
        actions={room?.simulated && <span class="badge warning">Simulated: no real people</span>}
      />
      <nav class="tabs page-tabs" aria-label="Room">
        {Object.entries(tabs).map(([key, title]) => (
          <a
            key={key}
            href={getRoomHref(name, key)}
            aria-current={key === tab ? "page" : undefined}
          >
            {title}
          </a>
        ))}
      </nav>
      {renderTab()}
    </>
  );
}
