// Building the page. Strings become text nodes, so nothing from a world is ever read as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

export const span = (className, ...children) => element("span", { className }, ...children);

/** A button that is disabled while a request is under way. */
export function button(text, onclick, properties = {}) {
  const node = element("button", { type: "button", onclick, ...properties }, text);
  node.dataset.locks = "";
  return node;
}

export const option = (value, text = value) => element("option", { value }, text);
