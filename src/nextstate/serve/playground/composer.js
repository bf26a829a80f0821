// Where the next action is written: a line of text, or a tool's form.

import { byId, element, option } from "./dom.js";
import { clearProblem, FieldError, formFields, jsonField, textBox } from "./fields.js";

const [form, chooser, raw] = ["composer", "tool", "raw"].map(byId);
let tools = [];
let fields;
let history = [];
let position = 0;
let unsent;

function lineField(label) {
  const input = textBox();
  return {
    views: [element("label", {}, label, input)],
    read: () => input.value,
    write: (action) => (input.value = typeof action === "string" ? action : action.map((keys) => keys.keystrokes).join("")),
  };
}

function use(next) {
  fields = next;
  byId("fields").replaceChildren(...fields.views);
}

function showTool() {
  const tool = tools[chooser.selectedIndex];
  byId("about-tool").textContent = tool.description ?? "";
  use(raw.checked ? jsonField() : formFields(tool.inputSchema));
}

/** What `reader` gives, or `otherwise` while a field is half written. */
function leniently(reader, otherwise) {
  try {
    return reader(true);
  } catch {
    return otherwise;
  }
}

export function open(world, actions) {
  tools = world.tools;
  history = actions;
  position = history.length;
  form.hidden = false;
  byId("chooser").hidden = !tools.length;
  chooser.replaceChildren(...tools.map(({ name }) => option(name)));
  if (tools.length) showTool();
  else use(lineField(world.domain === "terminal" ? "Command" : "Action"));
}

/** The same tools with other arguments. What is typed stays. */
export function offer(next) {
  if (JSON.stringify(next) === JSON.stringify(tools)) return;
  const given = leniently(fields.read, {});
  tools = next;
  showTool();
  fields.write(given);
}

const read = (isDraft) => (tools.length ? { name: chooser.value, arguments: fields.read(isDraft) } : fields.read());

export function write(action) {
  if (!tools.length) return fields.write(action);
  const call = typeof action === "string" ? { name: "bash", arguments: { command: action } } : action;
  chooser.selectedIndex = Math.max(0, tools.findIndex(({ name }) => name === call.name));
  showTool();
  fields.write(call.arguments ?? {});
}

export const firstInput = () => byId("fields").querySelector("textarea, select") ?? chooser;

/** The action, which leaves the form at once so that the next can be typed. Null if there is none. */
export function take() {
  clearProblem();
  try {
    const action = read();
    if (action === "") return null;
    history.push(action);
    position = history.length;
    fields.write(tools.length ? {} : "");
    return action;
  } catch (error) {
    if (!(error instanceof FieldError)) throw error;
    error.show();
    return null;
  }
}

/** Put back an action that was not taken, unless another is being typed. */
export function giveBack(action) {
  if ([...byId("fields").querySelectorAll("textarea, select")].every(({ value }) => !value)) write(action);
}

function recall(move) {
  const next = position + move;
  if (next < 0 || next > history.length) return;
  if (position === history.length) unsent = leniently(read);
  if (unsent === undefined) return;
  position = next;
  write(history[position] ?? unsent);
  firstInput().focus();
}

byId("fields").onkeydown = (event) => {
  const { key, target } = event;
  if (target.tagName !== "TEXTAREA" || event.isComposing || event.shiftKey) return;
  if (key === "Enter") form.requestSubmit();
  else if (key === "ArrowUp" && !target.value.slice(0, target.selectionStart).includes("\n")) recall(-1);
  else if (key === "ArrowDown" && !target.value.slice(target.selectionEnd).includes("\n")) recall(1);
  else return;
  event.preventDefault();
};

chooser.onchange = showTool;

raw.onchange = () => {
  const given = leniently(fields.read, {});
  showTool();
  fields.write(given);
};
