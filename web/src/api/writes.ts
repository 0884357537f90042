/** Conditional writes: each change is built from the latest revision, so it overwrites nothing unseen. */
import { api, type Reply, readData, readReply } from "./client.ts";
import { ApiError } from "./errors.ts";
import type { Camera, CameraChange, Lesson, LessonChange } from "./types.ts";

const MAX_ATTEMPTS = 4;

type Condition = { "if-match": string };

async function writeLatest<Resource extends { revision: string }, Result>(
  read: () => Promise<Resource>,
  write: (latest: Resource, header: Condition) => Promise<Reply<Result>>,
): Promise<Reply<Result>> {
  for (let attempt = 1; ; attempt++) {
    const latest = await read();
    try {
      return await write(latest, { "if-match": `"${latest.revision}"` });
    } catch (error) {
      const isOutdated = error instanceof ApiError && error.status === 412;
      if (!isOutdated || attempt === MAX_ATTEMPTS) throw error;
    }
  }
}

export function changeLesson(id: string, buildChange: (latest: Lesson) => LessonChange) {
  const path = { id };
  return writeLatest(
    () => readData(api.GET("/v1/lessons/{id}", { params: { path } })),
    (latest, header) =>
      readReply(
        api.PATCH("/v1/lessons/{id}", { params: { path, header }, body: buildChange(latest) }),
      ),
  );
}

export function changeCamera(id: string, buildChange: (latest: Camera) => CameraChange) {
  const path = { id };
  return writeLatest(
    () => readData(api.GET("/v1/cameras/{id}", { params: { path } })) as Promise<Camera>,
    (latest, header) =>
      readReply(
        api.PATCH("/v1/cameras/{id}", { params: { path, header }, body: buildChange(latest) }),
      ),
  );
}
