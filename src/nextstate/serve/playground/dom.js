// Building the page. Strings become text nodes, so nothing from a world is ever read as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

export const span = (className, ...children) => element("span", { className }, ...children);

export const button = (text, onclick, properties = {}) =>
  element("button", { type: "button", onclick, ...properties }, text);

export const option = (value, text = value) => element("option", { value }, text);

/** Text that may be too long for its box, so the keyboard must be able to scroll it. */
export const block = (className, ...children) => element("pre", { className, tabIndex: 0 }, ...children);

const nameOf = (node) => `${node.tagName} ${node.ariaLabel ?? node.textContent}`;

/** Draw part of the page again. The focus stays on its control, or else goes to `fallback`. */
export function redraw(draw, fallback) {
  const before = document.activeElement;
  const area = before.parentElement?.closest("[id]");
  draw();
  if (before.isConnected) return;
  const again = [...(area?.querySelectorAll(before.tagName) ?? [])].find((node) => nameOf(node) === nameOf(before));
  (again ?? fallback()).focus({ preventScroll: true });
}
