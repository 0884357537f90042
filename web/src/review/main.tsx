import { render } from "preact";
import "../styles/base.css";
import "./review.css";
import { App } from "./App.tsx";
import { loadState } from "./store.ts";

void loadState();
render(<App />, document.getElementById("app") as HTMLElement);
