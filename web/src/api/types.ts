/** Short names for the types that `npm run generate` derives from the OpenAPI document. */
import type { components } from "./schema";

type Schemas = components["schemas"];

export type Access = Schemas["Access"];
export type Camera = Schemas["Camera"];
export type CameraChange = Schemas["CameraChange"];
export type Interval = Schemas["Interval"];
export type IssuedToken = Schemas["IssuedToken"];
export type Lesson = Schemas["Lesson"];
export type LessonChange = Schemas["LessonChange"];
export type LessonDetail = Schemas["LessonDetail"];
export type LessonSummary = Schemas["LessonSummary"];
export type Mark = Schemas["Mark"];
export type Room = Schemas["Room"];
export type RoomChoices = Schemas["RoomChoices"];
export type RoomEvent = Schemas["RoomEvent"];
export type SkeletonEvent = Schemas["SkeletonEvent"];
export type Suggestion = Schemas["Suggestion"];
export type Teaching = Schemas["Teaching"];
