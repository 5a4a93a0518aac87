// The control in which a field's value is shown and corrected. An unset value is null.
import { element } from "./elements.js";

export const written = (value) => value === null ? "unset" : [value].flat().join(", ");

function choices(field) {
  return field.kind === "boolean" ? [true, false, ...field.values] : field.values;
}

// Text that is not of the field's kind is sent as it is, and the server says what is wrong with it.
function item(field, text) {
  const chosen = choices(field).find((value) => String(value) === text);
  const isNumber = ["integer", "number"].includes(field.kind) && Number.isFinite(Number(text));
  return chosen ?? (isNumber ? Number(text) : text);
}

export function controlFor(field) {
  if (field.many) return Object.assign(element("textarea", ""), { rows: 1, placeholder: "one on each line" });
  if (!["enum", "boolean"].includes(field.kind)) return Object.assign(element("input", ""), { autocomplete: "off" });
  const select = element("select", "");
  select.append(...["", ...choices(field)].map((value) => new Option(value, value)));
  return select;
}

export function read(field, control) {
  const items = control.value.split("\n").map((line) => line.trim()).filter(Boolean).map((text) => item(field, text));
  return items.length ? field.many ? items : items[0] : null;
}

export function write(control, value) {
  const items = [value ?? []].flat(), text = items.join("\n");
  if (control.options && ![...control.options].some((option) => option.value === text)) control.append(new Option(text, text));
  if (control.rows) control.rows = Math.max(1, items.length);
  control.value = text;
}
