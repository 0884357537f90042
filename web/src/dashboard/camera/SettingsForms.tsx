import type { Camera, CameraChange } from "../../api/types.ts";
import { changeCamera } from "../../api/writes.ts";
import { Button } from "../../components/Button.tsx";
import { Field, Form, type Option, SelectField } from "../../components/Form.tsx";
import { SaveButtons } from "../../components/SaveButtons.tsx";
import { useDraft } from "../../components/useDraft.ts";
import { announceChange } from "../actions.ts";
import { getAreaChoice, RoomFields, resolveArea } from "../cameras/RoomFields.tsx";
import { testCamera } from "./ConnectionTest.tsx";

const getAddressValues = ({ url }: Camera) => ({ url, username: "", password: "" });

export function AddressForm({ camera }: { camera: Camera }) {
  const draft = useDraft(getAddressValues(camera));

  async function saveAddress() {
    const reply = await changeCamera(camera.id, (latest) => {
      const { url, username, password } = draft.resolveChanges(getAddressValues(latest));
      return { url: url?.trim(), username: username || undefined, password: password || undefined };
    });
    void testCamera(camera.id);
    await announceChange(reply, "Saved the connection.");
    draft.discard();
  }

  async function forgetCertificate() {
    const reply = await changeCamera(camera.id, () => ({ certificate_pin: null }));
    await announceChange(reply, "The next connection will trust the camera's certificate.");
  }

  return (
    <Form label="Connection" onSubmit={saveAddress}>
      <Field
        label="Address"
        required
        {...draft.bindField("url")}
        hint={
          camera.url.includes("***") &&
          "*** stands for the stored password. Another host or user needs it again."
        }
      />
      <div class="fields">
        <Field label="User name" placeholder="Unchanged" {...draft.bindField("username")} />
        <Field
          label="Password"
          type="password"
          autocomplete="new-password"
          placeholder="Unchanged"
          {...draft.bindField("password")}
        />
      </div>
      <SaveButtons label="Save and test" isEdited={draft.isEdited} onDiscard={draft.discard} />
      {camera.certificate_pin && (
        <Button class="small" onPress={forgetCertificate}>
          Trust a new certificate
        </Button>
      )}
    </Form>
  );
}

export function RoomForm({ camera, cameras }: { camera: Camera; cameras: Camera[] }) {
  const getValues = (source: Camera) => ({
    room: source.room,
    area: getAreaChoice(cameras, source),
  });
  const draft = useDraft(getValues(camera));

  async function saveRoom() {
    const reply = await changeCamera(camera.id, (latest) => {
      const { room, area } = { ...getValues(latest), ...draft.resolveChanges(getValues(latest)) };
      return { room: room.trim(), area: resolveArea(cameras, camera.id, room, area, latest.area) };
    });
    await announceChange(reply, `${camera.id} is in ${reply.data.room}.`);
    draft.discard();
  }

  return (
    <Form label="Room" onSubmit={saveRoom}>
      <RoomFields
        cameras={cameras}
        id={camera.id}
        room={draft.values.room}
        areaChoice={draft.values.area}
        onRoom={(room) => draft.setValue("room", room)}
        onAreaChoice={(area) => draft.setValue("area", area)}
      />
      <SaveButtons label="Save the room" isEdited={draft.isEdited} onDiscard={draft.discard} />
    </Form>
  );
}

const VIDEO_FIELDS = ["rotation", "pixel_aspect", "frame_rate", "video_track"] as const;
const ROTATIONS: Option[] = [
  ["", "Automatic"],
  ["0", "None"],
  ["90", "90° clockwise"],
  ["180", "Upside down"],
  ["270", "90° anticlockwise"],
];

function getVideoValues(camera: Camera) {
  const entries = VIDEO_FIELDS.map((name) => [name, String(camera[name] ?? "")]);
  return Object.fromEntries(entries) as Record<(typeof VIDEO_FIELDS)[number], string>;
}

export function VideoForm({ camera }: { camera: Camera }) {
  const draft = useDraft(getVideoValues(camera));

  async function saveVideoOptions() {
    const reply = await changeCamera(camera.id, (latest) => {
      // The service parses the text, so that a ratio such as 2:1 works.
      const edits = Object.entries(draft.resolveChanges(getVideoValues(latest)));
      return Object.fromEntries(
        edits.map(([name, text]) => [name, text.trim() || null]),
      ) as CameraChange;
    });
    await announceChange(reply, "Saved the video settings.");
    draft.discard();
  }

  const isFile = !camera.simulated && !camera.url.includes("://");
  return (
    <details>
      <summary>If the figures are turned or stretched</summary>
      <Form label="Video" onSubmit={saveVideoOptions}>
        <SelectField label="Rotation" options={ROTATIONS} {...draft.bindField("rotation")} />
        <Field
          label="Pixel aspect"
          placeholder="Automatic"
          hint="2:1 makes the image twice as wide."
          {...draft.bindField("pixel_aspect")}
        />
        <Field
          label="Video track"
          type="number"
          min={1}
          placeholder="Automatic"
          {...draft.bindField("video_track")}
        />
        {isFile && (
          <Field
            label="Frames per second"
            type="number"
            min={0}
            step="any"
            placeholder="From the file"
            {...draft.bindField("frame_rate")}
          />
        )}
        <SaveButtons
          label="Save video settings"
          isEdited={draft.isEdited}
          onDiscard={draft.discard}
        />
      </Form>
    </details>
  );
}
