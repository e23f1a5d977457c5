// Copies the page's libraries out of node_modules. With --check, it fails if the copies differ.
import { readFileSync, writeFileSync } from "node:fs";

const FILES = {
  "preact.js": "preact/dist/preact.module.js",
  "hooks.js": "preact/hooks/dist/hooks.module.js",
  "preact.LICENSE": "preact/LICENSE",
  "htm.js": "htm/dist/htm.module.js",
  "htm.LICENSE": "htm/LICENSE",
};

for (const [name, source] of Object.entries(FILES)) {
  const copy = `src/mudflow/app/static/vendor/${name}`;
  // A browser resolves no package names, and the source maps are not shipped.
  const text = readFileSync(`node_modules/${source}`, "utf8")
    .replace('from"preact"', 'from"./preact.js"')
    .replace(/\/\/# sourceMappingURL=.*\n?/, "");
  if (!process.argv.includes("--check")) writeFileSync(copy, text);
  else if (readFileSync(copy, "utf8") !== text) throw new Error(`${copy} is out of date. Run: npm run vendor`);
}
