/** Routes live in the URL's fragment, so that each survives a reload under any sub-path. */
import { signal } from "@preact/signals";
import { signIn } from "../api/session.ts";
import { parseToken } from "../api/token.ts";

export interface Route {
  page: string;
  name: string;
  tab: string;
  query: URLSearchParams;
}

function decodeSegment(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

function readRoute(): Route {
  const [path = "", query] = location.hash.split("?");
  const [, page = "", name = "", tab = ""] = path.split("/").map(decodeSegment);
  return { page, name, tab, query: new URLSearchParams(query) };
}

export const route = signal(readRoute());

export function startRouting(): void {
  const updateRoute = () => {
    // A fragment is never sent to the server, so a sign-in link puts the token in no log.
    const linkedToken = location.hash.startsWith("#token=") && parseToken(location.hash);
    if (linkedToken) {
      signIn(linkedToken);
      history.replaceState(null, "", location.pathname);
    }
    route.value = readRoute();
  };
  addEventListener("hashchange", updateRoute);
  updateRoute();
}

export function navigateTo(href: string): void {
  location.hash = href;
}

function buildHref(...segments: string[]): string {
  return `#/${segments.filter(Boolean).map(encodeURIComponent).join("/")}`;
}

export const getRoomHref = (room: string, tab = "") => buildHref("room", room, tab);
export const getLessonHref = (id: string, tab = "") => buildHref("lesson", id, tab);
export const getCameraHref = (id: string) => buildHref("camera", id);
