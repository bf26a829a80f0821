// The form that adds a fault, and the list of those in force.

import { button, byId, element, option, span } from "./dom.js";
import { hasScreen } from "./turns.js";

const WHEN = { once: { times: 1 }, always: {}, half: { probability: 0.5 } };
const { kind, when, text, tool } = byId("fault").elements;

export function offer(kinds) {
  kind.replaceChildren(...kinds.map((name) => option(name)));
}

export function open(world) {
  const target = world.tools.length ? "tool" : world.domain === "terminal" ? "program" : hasScreen(world) ? "verb" : "action";
  byId("target").textContent = `On which ${target}`;
  byId("targets").replaceChildren(...world.tools.map(({ name }) => option(name)));
  tool.value = "";
}

export const read = () => ({
  kind: kind.value,
  tool: tool.value.trim() || "*",
  ...WHEN[when.value],
  ...(kind.value === "custom" && { text: text.value }),
});

export function describe({ kind = "custom", tool = "*", match, nth, probability = 1, times }) {
  return [
    `${kind} on ${tool === "*" ? "any action" : tool}`,
    match && `matching ${JSON.stringify(match)}`,
    nth && `call ${[nth].flat().join(" and ")}`,
    probability < 1 && `${Math.round(probability * 100)}% of the time`,
    times && (times === 1 ? "once" : `${times} times`),
  ]
    .filter(Boolean)
    .join(", ");
}

export function list(faults, onRemove) {
  const item = (fault) =>
    element(
      "li",
      {},
      span("", describe(fault)),
      button("×", () => onRemove(fault), { className: "close", ariaLabel: `Remove ${describe(fault)}` }),
    );
  byId("faults").replaceChildren(...faults.map(item));
}

kind.onchange = () => {
  text.required = kind.value === "custom";
  byId("fault-text").hidden = !text.required;
};
