// What changed between two texts, line by line.

import { element } from "./dom.js";

const CONTEXT = 2;
const MAX_CELLS = 4_000_000;
const MAX_ROWS = 400;
const TAGS = { "+": "ins", "-": "del", " ": "span" };

const split = (text) => (text ? text.replace(/\n$/, "").split("\n") : []);
const marked = (mark, lines) => lines.map((line) => [mark, line]);

/** Rows of [mark, line], by the longest common subsequence. */
function align(old, now) {
  if (old.length * now.length > MAX_CELLS) return [...marked("-", old), ...marked("+", now)];
  const common = Array.from({ length: old.length + 1 }, () => new Uint16Array(now.length + 1));
  for (let i = old.length - 1; i >= 0; i--) {
    for (let j = now.length - 1; j >= 0; j--) {
      common[i][j] =
        old[i] === now[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  const rows = [];
  let [i, j] = [0, 0];
  while (i < old.length && j < now.length) {
    if (old[i] === now[j]) rows.push([" ", old[i++]]), j++;
    else if (common[i + 1][j] >= common[i][j + 1]) rows.push(["-", old[i++]]);
    else rows.push(["+", now[j++]]);
  }
  return [...rows, ...marked("-", old.slice(i)), ...marked("+", now.slice(j))];
}

function compare(old, now) {
  const most = Math.min(old.length, now.length);
  let [head, tail] = [0, 0];
  while (head < most && old[head] === now[head]) head++;
  while (head + tail < most && old.at(-1 - tail) === now.at(-1 - tail)) tail++;
  return [
    ...marked(" ", old.slice(0, head)),
    ...align(old.slice(head, old.length - tail), now.slice(head, now.length - tail)),
    ...marked(" ", old.slice(old.length - tail)),
  ];
}

/** The changed lines among a few of their neighbours, or null if no line changed. */
export function diffView(before, after) {
  const rows = compare(split(before), split(after));
  const isChange = ([mark]) => mark !== " ";
  if (!rows.some(isChange)) return null;
  const near = rows.map((_, i) => rows.slice(Math.max(0, i - CONTEXT), i + CONTEXT + 1).some(isChange));
  const shown = rows.flatMap((row, i) => (near[i] ? [row] : near[i - 1] === false ? [] : [[" ", "⋯"]]));
  if (shown.length > MAX_ROWS) {
    shown.splice(MAX_ROWS, Infinity, [" ", `⋯ ${shown.length - MAX_ROWS} more lines`]);
  }
  const lines = shown.map(([mark, line]) => element(TAGS[mark], {}, `${mark} ${line}`));
  return element("pre", { className: "diff" }, ...lines);
}
