/** Remove the funding links that npm writes into package-lock.json, so that it holds no URLs. */
import { readFileSync, writeFileSync } from "node:fs";

const path = new URL("../package-lock.json", import.meta.url);
const lock: unknown = JSON.parse(readFileSync(path, "utf8"), (key, value) =>
  key === "funding" ? undefined : value,
);
writeFileSync(path, `${JSON.stringify(lock, null, 2)}\n`);
