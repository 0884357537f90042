import { effect } from "@preact/signals";
import { QueryClientProvider } from "@tanstack/preact-query";
import { render } from "preact";
import "../styles/base.css";
import "./dashboard.css";
import { queryClient } from "../api/queries.ts";
import { token } from "../api/session.ts";
import { storedValues } from "../api/storage.ts";
import { App } from "./App.tsx";
import { startSendingTaps } from "./actions.ts";
import { startRouting } from "./routes.ts";

startRouting();
startSendingTaps();
// What one token could read must not be shown to the next.
token.subscribe(() => void queryClient.resetQueries());
effect(() => {
  document.documentElement.dataset.theme = storedValues.value.theme ?? "auto";
});

render(
  <QueryClientProvider client={queryClient}>
    <App />
  </QueryClientProvider>,
  document.getElementById("app") as HTMLElement,
);
