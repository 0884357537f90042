import { useQuery } from "@tanstack/preact-query";
import { useState } from "preact/hooks";
import { camerasQuery, useIsLive } from "../../api/queries.ts";
import type { Camera } from "../../api/types.ts";
import { Button } from "../../components/Button.tsx";
import { Card, PageHeader, Placeholder, Table } from "../../components/layout.tsx";
import { compareNames, formatCount } from "../../format.ts";
import { getCameraHref, getRoomHref, route } from "../routes.ts";
import { useSearch } from "../search.tsx";
import { AddCameraForm } from "./AddCameraForm.tsx";
import { isFailingState, StateBadge } from "./StateBadge.tsx";

const isFailing = ({ state }: Camera) => isFailingState(state);

function compareCameras(first: Camera, second: Camera): number {
  return (
    Number(isFailing(second)) - Number(isFailing(first)) ||
    compareNames(first.room, second.room) ||
    compareNames(first.id, second.id)
  );
}

export function CamerasPage() {
  const query = useQuery(camerasQuery);
  const isLive = useIsLive(query);
  const { searchBox, isMatch } = useSearch("Search cameras");
  const initialRoom = route.value.query.get("room") ?? "";
  const [isAdding, setIsAdding] = useState(Boolean(initialRoom));
  const cameras = query.data;
  if (!cameras || query.error) return <Placeholder error={query.error} />;
  const matching = cameras
    .filter(({ id, room, state, url }) => isMatch(id, room, state, url))
    .sort(compareCameras);
  const failingCount = isLive ? cameras.filter(isFailing).length : 0;
  const isFormShown = isAdding || cameras.every(({ simulated }) => simulated);
  const actions = (
    <>
      {searchBox}
      <Button class="primary" isDisabled={isFormShown} onPress={() => setIsAdding(true)}>
        Add a camera
      </Button>
    </>
  );
  return (
    <>
      <PageHeader title="Cameras" actions={actions}>
        {formatCount(cameras.length, "camera")}
        {failingCount > 0 && `, ${failingCount} failing`}
      </PageHeader>
      {isFormShown && (
        <Card title="Add a camera">
          <AddCameraForm cameras={cameras} initialRoom={initialRoom} />
        </Card>
      )}
      {matching.length > 0 && (
        <div class="card">
          <Table label="Cameras" columns={["Camera", "Room", "State", "Detail"]}>
            {matching.map(({ id, room, state, reason }) => (
              <tr key={id}>
                <th scope="row">
                  <a href={getCameraHref(id)}>{id}</a>
                </th>
                <td>
                  <a href={getRoomHref(room)}>{room}</a>
                </td>
                <td>
                  <StateBadge state={isLive ? state : undefined} />
                </td>
                <td class="note">{isLive && reason}</td>
              </tr>
            ))}
          </Table>
        </div>
      )}
      {cameras.length > 0 && !matching.length && <p class="note">No camera matches.</p>}
    </>
  );
}
