// A tool's arguments as form fields. The world validates them, as it would an agent's.

import { element, option, span } from "./dom.js";

export const textBox = (placeholder = "") =>
  element("textarea", { rows: 1, placeholder, spellcheck: false, autocapitalize: "off" });

function parseJson(text, what) {
  try {
    return JSON.parse(text);
  } catch {
    throw new Error(`${what}, not ${text}`);
  }
}

/** The one type besides null that a schema allows, if there is just one. */
function typeOf(schema) {
  const types = (schema.anyOf ?? [schema]).flatMap((part) => part.type).filter((type) => type !== "null");
  return types.length === 1 ? types[0] : undefined;
}

function field(name, schema, isRequired) {
  const type = typeOf(schema);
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
    view: element("label", {}, title, input, schema.description && element("small", {}, schema.description)),
    read() {
      if (isText) return input.value || (isRequired ? "" : undefined);
      return input.value.trim() ? parseJson(input.value, `${name} must be ${expected}`) : undefined;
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
    read: () => Object.fromEntries(fields.map(({ name, read }) => [name, read()]).filter(([, value]) => value !== undefined)),
    write: (given) => fields.forEach(({ name, write }) => write(Object.hasOwn(given, name) ? given[name] : undefined)),
  };
}

export function jsonField() {
  const input = textBox("{}");
  return {
    views: [element("label", {}, "Arguments", input)],
    read: () => Object(parseJson(input.value.trim() || "{}", "The arguments must be JSON")),
    write: (given) => (input.value = Object.keys(given).length ? JSON.stringify(given) : ""),
  };
}
