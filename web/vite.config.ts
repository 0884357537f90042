import { resolve } from "node:path";
import { defineConfig, type UserConfig } from "vite";

const sourceDirectory = resolve(import.meta.dirname, "src");

/** One build per `--mode`, each into `classpulse/bundle/<mode>/`. */
const BUILDS: Record<string, UserConfig> = {
  dashboard: {
    root: resolve(sourceDirectory, "dashboard"),
    build: {
      chunkSizeWarningLimit: 2000, // Swagger UI, which only /docs loads
      rolldownOptions: {
        input: ["index.html", "docs.html"].map((name) =>
          resolve(sourceDirectory, "dashboard", name),
        ),
      },
    },
    server: { proxy: { "^/(v1/|openapi.json)": "http://127.0.0.1:8000" } },
  },
  // One script and one style sheet, which Python inlines into each report.
  report: {
    publicDir: false,
    build: {
      lib: {
        entry: resolve(sourceDirectory, "report/main.tsx"),
        name: "report",
        formats: ["iife"],
        fileName: () => "report.js",
        cssFileName: "report",
      },
    },
  },
  review: { root: resolve(sourceDirectory, "review") },
};

export default defineConfig(({ mode }) => {
  const config = BUILDS[mode];
  if (!config) throw new Error(`--mode must be one of ${Object.keys(BUILDS).join(", ")}.`);
  return {
    base: "./", // relative URLs work behind a proxy under any sub-path
    publicDir: resolve(import.meta.dirname, "public"),
    logLevel: "warn",
    ...config,
    build: {
      outDir: resolve(import.meta.dirname, "../classpulse/bundle", mode),
      emptyOutDir: true,
      reportCompressedSize: false,
      license: { fileName: "licenses.md" },
      ...config.build,
    },
  };
});
