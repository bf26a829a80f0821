// A tool's arguments as form fields. A blank or unreadable one is refused here, and the world checks the rest.

import { element, option, span } from "./dom.js";

export const textBox = (placeholder = "") =>
  element("textarea", { rows: 1, placeholder, spellcheck: false, autocapitalize: "off" });

/** What is wrong with one input, to be said beside it. */
export class FieldError extends Error {
  constructor(input, message) {
    super(message);
    this.input = input;
  }

  show() {
    const { input, message } = this;
    const note = element("small", { id: "field-problem", className: "problem", role: "alert" }, message);
    input.closest("label").after(note);
    Object.assign(input, { ariaInvalid: "true", oninput: clearProblem }).setAttribute("aria-describedby", note.id);
    input.focus();
  }
}

export function clearProblem() {
  document.getElementById("field-problem")?.remove();
  for (const input of document.querySelectorAll("[aria-invalid]")) {
    for (const name of ["aria-invalid", "aria-describedby"]) input.removeAttribute(name);
  }
}

function parseJson(input, what) {
  try {
    return JSON.parse(input.value);
  } catch {
    throw new FieldError(input, `${what}, not ${input.value}`);
  }
}

/** The one type besides null that a schema allows, if there is just one. */
function typeOf(schema) {
  const types = (schema.anyOf ?? [schema]).flatMap((part) => part.type).filter((type) => type !== "null");
  return types.length === 1 ? types[0] : undefined;
}

function field(name, schema, isRequired) {
  // A tool that was inferred from logs names the type that it saw in its description.
  const type = typeOf(schema) ?? (schema.description === "string" ? "string" : undefined);
  const choices = schema.enum ?? (type === "boolean" ? [true, false] : null);
  const isText = type === "string" && !choices;
  const expected = ["integer", "number"].includes(type) ? "a number" : "JSON";
  const named = (value) => option(JSON.stringify(value), typeof value === "string" ? value : JSON.stringify(value));
  const input = choices
    ? element("select", {}, option(""), ...choices.map(named))
    : textBox("default" in schema ? JSON.stringify(schema.default) : isText ? "" : expected);
  const title = span("", element("code", {}, name), !isRequired && " optional");
  return {
    name,
    view: element("div", {}, element("label", {}, title, input, schema.description && element("small", {}, schema.description))),
    read(isDraft) {
      if (isText ? input.value : input.value.trim()) return isText ? input.value : parseJson(input, `${name} must be ${expected}`);
      if (isRequired && !isDraft) throw new FieldError(input, `${name} is required. To send it empty or leave it out, choose As JSON.`);
    },
    write(value) {
      input.value = value === undefined ? "" : isText && typeof value === "string" ? value : JSON.stringify(value);
    },
  };
}

export function formFields({ properties = {}, required = [] } = {}) {
  const fields = Object.entries(properties).map(([name, schema]) =>
    field(name, Object(schema), required.includes(name)),
  );
  return {
    views: fields.map(({ view }) => view),
    read: (isDraft) => Object.fromEntries(fields.map(({ name, read }) => [name, read(isDraft)]).filter(([, value]) => value !== undefined)),
    write: (given) => fields.forEach(({ name, write }) => write(Object.hasOwn(given, name) ? given[name] : undefined)),
  };
}

export function jsonField() {
  const input = textBox("{}");
  return {
    views: [element("div", {}, element("label", {}, "Arguments", input))],
    read: () => (input.value.trim() ? Object(parseJson(input, "The arguments must be JSON")) : {}),
    write: (given) => (input.value = Object.keys(given).length ? JSON.stringify(given) : ""),
  };
}
