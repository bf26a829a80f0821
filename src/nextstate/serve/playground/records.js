// The current branch's records, a table at a time.

import * as api from "./api.js";
import { byId, element, option } from "./dom.js";

const { table: chooser, find } = byId("lookup").elements;
let episode = null;
let chosen = null;
let asked = 0;

async function load() {
  const ticket = ++asked;
  const found = await api.records(episode, { ...(chosen && { table: chosen }), find: find.value }).catch(() => null);
  if (ticket !== asked) return;
  byId("records").hidden = !found?.name;
  if (!found?.name) return void (chosen = null);
  const { tables, name, columns, rows, more } = found;
  chooser.replaceChildren(...Object.entries(tables).map(([each, count]) => option(each, `${each} (${count})`)));
  chooser.value = name;
  const row = ({ cells, changed }) =>
    element("tr", { className: changed ? "changed" : "" }, ...cells.map((cell) => element("td", {}, cell)));
  const heading = element("tr", {}, ...columns.map((column) => element("th", { scope: "col" }, column)));
  byId("rows").replaceChildren(element("table", {}, element("thead", {}, heading), element("tbody", {}, ...rows.map(row))));
  const changed = rows.filter((each) => each.changed).length;
  const notes = [changed && `${changed} changed, shown first.`, more && `${more} more not shown.`, !rows.length && "No rows."];
  byId("rows-note").textContent = notes.filter(Boolean).join(" ");
}

/** With `follows`, the table is one that the episode has changed, if there is any. */
export function show(id, follows) {
  episode = id;
  if (follows) chosen = null;
  return load();
}

chooser.onchange = () => ((chosen = chooser.value), load());
find.oninput = load;
byId("lookup").onsubmit = (event) => event.preventDefault();
