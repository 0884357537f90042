import { saveFile, streamingApi } from "../../api/client.ts";
import { createFieldError } from "../../api/errors.ts";
import { Field, Form, type ReadField, SubmitButton } from "../../components/Form.tsx";
import { LOCAL_TIME_ZONE, parseDateInput } from "../../format.ts";

export function ExportForm({ room }: { room: string }) {
  async function downloadExport(readField: ReadField) {
    const [from, to, minutes] = [readField("start"), readField("end"), readField("step")];
    if (from && to && to < from) throw createFieldError("end", "To must not be before From.");
    const format = readField("action") === "json" ? "json" : "csv";
    const query = {
      format,
      timezone: LOCAL_TIME_ZONE,
      start: from ? parseDateInput(from) : undefined,
      end: to ? parseDateInput(to, 1) : undefined,
      step: minutes ? 60 * Number(minutes) : undefined,
    } as const;
    const params = { path: { room }, query };
    await saveFile(
      streamingApi.GET("/v1/rooms/{room}/export", { params, parseAs: "blob" }),
      `${room}.${format}`,
    );
  }

  return (
    <Form label="Export" onSubmit={downloadExport}>
      <div class="fields">
        <Field label="From" name="start" type="date" />
        <Field label="To" name="end" type="date" />
      </div>
      <Field
        label="Minutes per row"
        name="step"
        type="number"
        min={1}
        placeholder="One row per interval"
      />
      <div class="row">
        <SubmitButton value="csv">Download CSV</SubmitButton>
        <SubmitButton value="json" isSecondary>
          Download JSON
        </SubmitButton>
      </div>
    </Form>
  );
}
