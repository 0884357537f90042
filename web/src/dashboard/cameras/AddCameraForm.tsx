import { useState } from "preact/hooks";
import { api, readReply } from "../../api/client.ts";
import type { Camera } from "../../api/types.ts";
import { Field, Form, type ReadField, SubmitButton } from "../../components/Form.tsx";
import { announceChange } from "../actions.ts";
import { testCamera } from "../camera/ConnectionTest.tsx";
import { getCameraHref, navigateTo } from "../routes.ts";
import { RoomFields, resolveArea } from "./RoomFields.tsx";

export function AddCameraForm({
  cameras,
  initialRoom,
}: {
  cameras: Camera[];
  initialRoom: string;
}) {
  const [room, setRoom] = useState(initialRoom);
  const [areaChoice, setAreaChoice] = useState("");

  async function addCamera(readField: ReadField) {
    const id = readField("id").trim();
    const body = {
      id,
      room: room.trim(),
      area: resolveArea(cameras, id, room, areaChoice),
      url: readField("url").trim(),
      username: readField("username") || undefined,
      password: readField("password") || undefined,
    };
    const reply = await readReply(api.POST("/v1/cameras", { body }));
    void testCamera(id);
    navigateTo(getCameraHref(id));
    await announceChange(reply, `Added ${id}.`);
  }

  return (
    <Form label="Add a camera" onSubmit={addCamera}>
      <div class="columns equal">
        <div class="stack">
          <Field label="Camera name" name="id" required maxLength={100} placeholder="7b front" />
          <RoomFields
            cameras={cameras}
            id=""
            room={room}
            areaChoice={areaChoice}
            onRoom={setRoom}
            onAreaChoice={setAreaChoice}
          />
        </div>
        <div class="stack">
          <Field label="Address" name="url" required placeholder="rtsp://10.0.0.5/live" />
          <div class="fields">
            <Field label="User name" name="username" />
            <Field label="Password" name="password" type="password" autocomplete="new-password" />
          </div>
        </div>
      </div>
      <div class="row">
        <SubmitButton>Add and test</SubmitButton>
        <p class="note">
          The address is in the camera's manual or settings page. To try without one, enter
          “simulated”.
        </p>
      </div>
    </Form>
  );
}
