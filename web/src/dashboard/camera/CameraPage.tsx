import { useQuery } from "@tanstack/preact-query";
import { api, readReply } from "../../api/client.ts";
import { camerasQuery, createCameraQuery, useIsLive } from "../../api/queries.ts";
import type { Camera } from "../../api/types.ts";
import { changeCamera } from "../../api/writes.ts";
import { Button } from "../../components/Button.tsx";
import { Card, PageHeader, Placeholder } from "../../components/layout.tsx";
import { announceChange } from "../actions.ts";
import { StateBadge } from "../cameras/StateBadge.tsx";
import { getRoomHref, navigateTo } from "../routes.ts";
import { AdaptationCard } from "../setup/AdaptationCard.tsx";
import { ConnectionTestResult, testCamera } from "./ConnectionTest.tsx";
import { AddressForm, RoomForm, VideoForm } from "./SettingsForms.tsx";
import { ZoneEditor } from "./ZoneEditor.tsx";

async function togglePause({ id, paused }: Camera): Promise<void> {
  const reply = await changeCamera(id, () => ({ paused: !paused }));
  await announceChange(reply, `${paused ? "Resumed" : "Paused"} ${id}.`);
}

async function removeCamera({ id, revision }: Camera): Promise<void> {
  const params = { path: { id }, header: { "if-match": `"${revision}"` } };
  const reply = await readReply(api.DELETE("/v1/cameras/{id}", { params }));
  navigateTo("#/cameras");
  await announceChange(reply, `Removed ${id}. Its room's history stays.`);
}

export function CameraPage({ id }: { id: string }) {
  const query = useQuery(createCameraQuery(id));
  const isLive = useIsLive(query);
  const { data: cameras } = useQuery({ ...camerasQuery, refetchInterval: 15_000 });
  const { data: camera, error } = query;
  if (!camera || error) {
    return (
      <>
        <PageHeader title={id} />
        <Placeholder error={error} />
      </>
    );
  }
  const actions = (
    <>
      <Button onPress={() => testCamera(id)}>Test</Button>
      <Button class="fixed-width" onPress={() => togglePause(camera)}>
        {camera.paused ? "Resume" : "Pause"}
      </Button>
      <Button class="danger" onPress={() => removeCamera(camera)}>
        Remove
      </Button>
    </>
  );
  return (
    <>
      <PageHeader title={id} actions={actions}>
        In room <a href={getRoomHref(camera.room)}>{camera.room}</a>
      </PageHeader>
      <div class="columns">
        <Card
          title="Live view and zones"
          actions={<StateBadge state={isLive ? camera.state : undefined} />}
        >
          <ZoneEditor camera={camera} isLive={isLive} />
        </Card>
        <div class="stack">
          <Card title="Connection">
            <AddressForm camera={camera} />
            <ConnectionTestResult id={id} />
          </Card>
          <Card title="Room">
            {cameras ? <RoomForm camera={camera} cameras={cameras} /> : <Placeholder />}
          </Card>
          <Card title="Video">
            <VideoForm camera={camera} />
          </Card>
          <AdaptationCard
            adaptation={camera.adaptation}
            onSave={(adaptation) => changeCamera(id, () => ({ adaptation }))}
          />
        </div>
      </div>
    </>
  );
}
