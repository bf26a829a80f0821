// How a branch is drawn: its opening, its turns, and the turn that is being written.

import { block, button, element, span } from "./dom.js";
import { screenView } from "./screen.js";
import { badge, groupOf } from "./sources.js";

const SCREENS = ["web", "android", "os"];

export const hasScreen = (world) => SCREENS.includes(world.domain);

export function describe(action) {
  if (typeof action === "string") return action;
  if (Array.isArray(action)) return JSON.stringify(action);
  const given = Object.entries(action.arguments ?? {});
  return `${action.name}(${given.map(([key, value]) => `${key}=${JSON.stringify(value)}`).join(", ")})`;
}

const heading = (number, action, ...rest) =>
  element("header", {}, span("number", `${number}`), element("code", {}, describe(action)), ...rest);

const fold = (className, title, open, ...children) =>
  element("details", { className, open }, element("summary", {}, title), ...children);

function confidence(value) {
  const percent = value < 0.005 ? "<1" : Math.min(Math.round(value * 100), value < 1 ? 99 : 100);
  return span("confidence", element("meter", { value, ariaHidden: "true" }), `${percent}% confidence`);
}

function facts({ source, is_error, confidence: sure, meta = {} }) {
  return element(
    "div",
    { className: "facts" },
    badge(source, sure),
    sure != null && (source === "model" || sure < 1) && confidence(sure),
    meta.fault && span("", String(meta.fault)),
    is_error && span("failed", meta.exit_code ? `exit ${meta.exit_code}` : "error"),
  );
}

const diffView = (lines) =>
  block("diff", ...lines.map((line) => element({ "+": "ins", "-": "del" }[line[0]] ?? "span", {}, line)));

function fileChanges({ files, more }) {
  if (!files.length) return null;
  const shown = files.flatMap(({ path, change, diff }) => {
    const what = change === "mode" ? "permissions changed" : change;
    return [element("p", {}, element("code", {}, path), ` ${what}`), diff.length && diffView(diff)];
  });
  const count = files.length + more;
  const title = `${count} ${count === 1 ? "file" : "files"} changed`;
  return fold("changes", title, count <= 4, ...shown, more && element("p", {}, `and ${more} more`));
}

function recordChanges(records) {
  const line = ({ path, before, after }) =>
    element(
      "p",
      {},
      element("code", {}, path),
      before === null ? " added: " : after === null ? " removed: " : " ",
      before !== null && element("del", {}, before),
      before !== null && after !== null && " → ",
      after !== null && element("ins", {}, after),
    );
  return fold("changes", "What changed in the records", records.length <= 6, ...records.map(line));
}

function screenChanges(lines) {
  if (!lines.length) return element("p", { className: "unchanged" }, "The screen did not change.");
  return fold("changes", "What changed on the screen", lines.length <= 14, diffView(lines));
}

function turnView(turn, number, onBack) {
  const { action, why, changes, records, screen_diff: screen } = turn;
  const back = button("↶ Go back", onBack, {
    className: "back",
    title: "Start a new branch from just before this action",
    ariaLabel: `Go back to before turn ${number}`,
  });
  const [reasoning, text] = [turn.meta?.reasoning, block("observation", turn.observation)];
  return element(
    "article",
    { className: `turn ${groupOf(turn)}` },
    heading(number, action, facts(turn), back),
    reasoning && fold("reasoning", "Reasoning", false, block("", reasoning)),
    screen ? fold("", "The screen as text", turn.is_error, text) : text,
    why && element("p", { className: "why" }, element("strong", {}, "Why "), why),
    changes && fileChanges(changes),
    records?.length && recordChanges(records),
    screen && screenChanges(screen),
  );
}

function opening(world, { about = {} }) {
  const fact = (name, text) => text && element("p", {}, element("strong", {}, name), " ", String(text));
  return element(
    "div",
    { className: "opening" },
    element("p", {}, element("strong", {}, world.name), " ", world.description),
    fact("Task", about.goal ?? world.task),
    fact(`In ${about.file}`, [about.outcome, about.answer && `the agent said: ${about.answer}`].filter(Boolean).join("; ")),
  );
}

function invitation() {
  const steps = [
    ["Act", "Send an action below. The world answers in place of a real system, and says whether it computed, learned or guessed."],
    ["Break it", "Add a timeout or a full disk, and see what your agent would have to cope with."],
    ["Go back", "Return to any turn and try something else. A real system cannot do that."],
  ];
  const items = steps.map(([title, text]) => element("li", {}, element("strong", {}, title), text));
  return element("ol", { className: "invitation" }, ...items);
}

export function branchView(world, branch, onBack, act) {
  const notesAfter = (count) =>
    branch.notes
      .filter(({ after, text }) => after === count && text)
      .map(({ text }) => element("p", { className: "note" }, text));
  const turns = branch.turns.flatMap((turn, index) => [turnView(turn, index + 1, () => onBack(index)), ...notesAfter(index + 1)]);
  const last = branch.screen.length ? [screenView(world.domain, branch.screen, act)] : turns.length ? [] : [invitation()];
  return [opening(world, branch), ...notesAfter(0), ...turns, ...last];
}

/** The card of a step in flight, and a function that shows each draft in it. */
export function pendingView(action) {
  const reasoning = element("p", { className: "thinking" });
  const text = block("draft");
  const view = element("article", { className: "pending", ariaBusy: "true" }, heading("…", action), reasoning, text);
  const show = (draft) => {
    reasoning.textContent = draft.reasoning ?? "";
    text.textContent = draft.draft;
    for (const part of [reasoning, text]) part.scrollTop = part.scrollHeight;
  };
  return [view, show];
}
