// The present screen of a web, phone or desktop world, drawn as controls that can be used.

import { button, element, span } from "./dom.js";

const TITLES = ["RootWebArea", "heading", "frame", "window", "dialog"];
const IN_A_LINE = ["navigation", "row", "menu bar", "tool bar", "combobox", "combo box", "listitem", "paragraph"];
const BACK = { web: "go_back()", android: "back" };

function field({ name, value, type: [before, after] }, label, act) {
  const input = element("input", { value, ariaLabel: label, title: "Enter types this into the field" });
  input.onkeydown = ({ key, isComposing }) => {
    if (key === "Enter" && !isComposing) act(before + JSON.stringify(input.value) + after);
  };
  return element("label", {}, name !== value && name, input);
}

function own(control, act) {
  const { role, name, value, checked, click, type } = control;
  if (type) return field(control, name !== value && name ? name : role, act);
  if (!click) return name && span(TITLES.includes(role) ? "title" : "", value ? `${name}: ${value}` : name);
  const isToggle = checked || /check|radio|switch|toggle/.test(role);
  const properties = { className: role === "link" ? "link" : "", title: click, ariaPressed: isToggle ? String(checked) : null };
  return button(name || role, () => act(click), properties);
}

export function screenView(domain, controls, act) {
  const root = element("section", { className: `screen ${domain}`, ariaLabel: "The screen now" });
  const open = [[-1, root]];
  for (const control of controls) {
    while (open.at(-1)[0] >= control.depth) open.pop();
    const box = element("div", { className: IN_A_LINE.includes(control.role) ? "line" : "" }, own(control, act));
    open.at(-1)[1].append(box);
    open.push([control.depth, box]);
  }
  if (BACK[domain]) root.prepend(button("← Back", () => act(BACK[domain]), { className: "link" }));
  return root;
}
