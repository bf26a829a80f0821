// Where an observation came from, in plain words.

import { element, span } from "./dom.js";

const GROUPS = {
  computed: "Worked out exactly, by a shell, a schema, a handler or a recording.",
  guessed: "Written by a language model. It may be wrong.",
  injected: "A failure that was asked for.",
};
const GROUP_OF = { model: "guessed", fault: "injected" };

export const groupOf = (source) => GROUP_OF[source] ?? "computed";

export function badge(source) {
  const group = groupOf(source);
  return element("span", { className: `badge ${group}`, title: GROUPS[group] }, `${group} · ${source}`);
}

export const legend = () =>
  Object.entries(GROUPS).flatMap(([group, meaning]) => [
    element("dt", {}, span(`badge ${group}`, group)),
    element("dd", {}, meaning),
  ]);
