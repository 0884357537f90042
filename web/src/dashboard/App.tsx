import { useQuery } from "@tanstack/preact-query";
import { useEffect, useRef } from "preact/hooks";
import { ApiError } from "../api/errors.ts";
import { accessQuery, refreshQueries, teachingQuery } from "../api/queries.ts";
import { signOut, token } from "../api/session.ts";
import { storedValues, storeValue } from "../api/storage.ts";
import { pendingTaps } from "../api/taps.ts";
import type { Access } from "../api/types.ts";
import { Button } from "../components/Button.tsx";
import { PageHeader, Placeholder } from "../components/layout.tsx";
import { Toasts } from "../components/toasts.tsx";
import { formatCount } from "../format.ts";
import { AccessPage } from "./access/AccessPage.tsx";
import { SignInPage } from "./access/SignInPage.tsx";
import { CameraPage } from "./camera/CameraPage.tsx";
import { CamerasPage } from "./cameras/CamerasPage.tsx";
import { SessionContext } from "./context.ts";
import { LessonPage } from "./lesson/LessonPage.tsx";
import { ReportPage } from "./lesson/ReportPage.tsx";
import { RoomPage } from "./room/RoomPage.tsx";
import { RoomsPage } from "./rooms/RoomsPage.tsx";
import { type Route, route } from "./routes.ts";

const SECTIONS = [
  { href: "#/", title: "Rooms", pages: ["", "room", "lesson"], isForAdmin: false },
  { href: "#/cameras", title: "Cameras", pages: ["cameras", "camera"], isForAdmin: true },
  { href: "#/access", title: "Access", pages: ["access"], isForAdmin: true },
];

function Page({ page, name, tab }: Route) {
  if (tab === "report") return <ReportPage />;
  switch (page) {
    case "":
      return <RoomsPage />;
    case "room":
      return <RoomPage name={name} tab={tab} />;
    case "lesson":
      return <LessonPage id={name} />;
    case "cameras":
      return <CamerasPage />;
    case "camera":
      return <CameraPage id={name} />;
    case "access":
      return <AccessPage />;
    default:
      return <PageHeader title="There is no such page" />;
  }
}

function SignedInPage({ access }: { access: Access }) {
  const { data: teaching, error } = useQuery(teachingQuery);
  if (!teaching) return <Placeholder error={error} />;
  const session = {
    teaching,
    canTeach: access.role !== "reader",
    isAdmin: access.role === "admin",
  };
  return (
    <SessionContext.Provider value={session}>
      <Page key={`${route.value.page}/${route.value.name}`} {...route.value} />
    </SessionContext.Provider>
  );
}

function TopBar({ access }: { access?: Access }) {
  const sections = SECTIONS.filter(
    ({ isForAdmin }) => access && (access.role === "admin" || !isForAdmin),
  );
  return (
    <header class="top-bar">
      <a class="brand" href="#/" aria-label="classpulse">
        <svg viewBox="0 0 16 16" aria-hidden="true">
          <path d="M1 9h3l2-6 3 10 2-4h4" />
        </svg>
        <span>classpulse</span>
      </a>
      <nav aria-label="Sections" class="tabs">
        {sections.map(({ href, title, pages }) => (
          <a
            key={href}
            href={href}
            aria-current={pages.includes(route.value.page) ? "page" : undefined}
          >
            {title}
          </a>
        ))}
      </nav>
      {access && token.value && (
        <Button class="quiet small" onPress={() => signOut("You signed out.")}>
          Sign out
        </Button>
      )}
    </header>
  );
}

function ConnectionBanner({ isOffline }: { isOffline: boolean }) {
  const tapCount = pendingTaps.value.length;
  return (
    <div role="alert">
      {isOffline && (
        <p class="connection-banner">
          <b>No connection to the service.</b> Reconnecting…
          {tapCount > 0 && ` ${formatCount(tapCount, "tap")} will be sent.`}
        </p>
      )}
    </div>
  );
}

function Footer() {
  return (
    <footer class="row spread note">
      <span>
        Estimates of visible posture, for whole classes only. <a href="docs">API reference</a>
      </span>
      <select
        aria-label="Theme"
        value={storedValues.value.theme ?? "auto"}
        onChange={(event) => storeValue("theme", event.currentTarget.value)}
      >
        <option value="auto">System theme</option>
        <option value="light">Light</option>
        <option value="dark">Dark</option>
      </select>
    </footer>
  );
}

export function App() {
  const { data, failureReason, error } = useQuery(accessQuery);
  // Each poll of a query without data clears `error`, which must not unmount the sign-in form.
  const refusalRef = useRef<ApiError | null>(null);
  if (error instanceof ApiError) refusalRef.current = error;
  else if (data) refusalRef.current = null;
  const refusal = refusalRef.current;
  const access = refusal ? undefined : data;
  const isOffline = failureReason !== null && failureReason !== error;

  const wasOfflineRef = useRef(false);
  useEffect(() => {
    if (wasOfflineRef.current && !isOffline) void refreshQueries();
    wasOfflineRef.current = isOffline;
  }, [isOffline]);

  const mainRef = useRef<HTMLElement>(null);
  const pageKey = `${route.value.page}/${route.value.name}`;
  // biome-ignore lint/correctness/useExhaustiveDependencies: runs on each change of page
  useEffect(() => {
    scrollTo(0, 0);
    mainRef.current?.focus({ preventScroll: true });
  }, [pageKey]);

  return (
    <>
      <TopBar access={access} />
      <ConnectionBanner isOffline={isOffline} />
      <main ref={mainRef} tabIndex={-1} class="stack">
        {access ? (
          <SignedInPage access={access} />
        ) : refusal ? (
          <SignInPage refusal={refusal} />
        ) : (
          <Placeholder />
        )}
      </main>
      <Footer />
      <Toasts />
    </>
  );
}
