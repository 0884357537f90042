/** Zones as one list. Coordinates are fractions of the frame. */
import type { Camera } from "../../api/types.ts";

export type Point = [x: number, y: number];

export interface Zone {
  kind: "teacher" | "ignore";
  corners: Point[];
}

/** A share of the frame; far smaller than any person. */
const MIN_ZONE_AREA = 1e-4;

export function listZones({ teacher_zone: teacher, ignore_zones: ignored }: Camera): Zone[] {
  const teacherZones = teacher ? [{ kind: "teacher", corners: teacher }] : [];
  return [...teacherZones, ...ignored.map((corners) => ({ kind: "ignore", corners }))] as Zone[];
}

export function getZoneFields(zones: Zone[]) {
  return {
    teacher_zone: zones.find(({ kind }) => kind === "teacher")?.corners ?? null,
    ignore_zones: zones.filter(({ kind }) => kind === "ignore").map(({ corners }) => corners),
  };
}

export function getZoneName(zones: Zone[], index: number): string {
  if (zones[index]?.kind === "teacher") return "Teacher";
  return `Ignored ${zones.slice(0, index + 1).filter(({ kind }) => kind === "ignore").length}`;
}

export function hasArea(corners: Point[]): boolean {
  const doubledArea = corners.reduce((sum, [x, y], index) => {
    const [nextX, nextY] = corners[(index + 1) % corners.length] as Point;
    return sum + x * nextY - nextX * y;
  }, 0);
  return Math.abs(doubledArea) / 2 >= MIN_ZONE_AREA;
}

export function clampPoint(point: Point): Point {
  return point.map((value) => Number(Math.min(Math.max(value, 0), 1).toFixed(4))) as Point;
}
