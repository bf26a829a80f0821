// Where an observation came from, in plain words.

import { element, span } from "./dom.js";

const GROUPS = {
  computed: "Worked out exactly, by a shell, a real program, a schema, a handler or a recording.",
  learned: "Given by a rule or a result from logs. Its confidence was measured on held-out tasks.",
  guessed: "Written by a language model, or by a source that is not certain. It may be wrong.",
  injected: "A failure that was asked for.",
  real: "From the real environment, in a trajectory that you opened.",
};
const EXACT = ["validation", "handler", "state", "run", "recording"];

// Any other name is a user's own source, which says how sure it is.
export function groupOf({ source, confidence }) {
  if (source === "fault") return "injected";
  if (source === "learned" || source === "real") return source;
  return EXACT.includes(source) || (source !== "model" && confidence === 1) ? "computed" : "guessed";
}

export function badge(source, confidence) {
  const group = groupOf({ source, confidence });
  const label = group === source ? group : `${group} · ${source}`;
  return element("span", { className: `badge ${group}`, title: GROUPS[group] }, label);
}

export const legend = () =>
  Object.entries(GROUPS).flatMap(([group, meaning]) => [
    element("dt", {}, span(`badge ${group}`, group)),
    element("dd", {}, meaning),
  ]);
