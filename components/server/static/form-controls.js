// The control in which a field's value is shown and corrected. An unset value is null.
import { element } from "./elements.js";

export const written = (value) => value === null ? "unset" : [value].flat().join(", ");

export function controlFor(field) {
  if (field.many) return Object.assign(element("textarea", ""), { rows: 1, placeholder: "one on each line" });
  if (!["enum", "boolean"].includes(field.kind)) return Object.assign(element("input", ""), { autocomplete: "off" });
  const select = element("select", "");
  const choices = field.kind === "boolean" ? [true, false, ...field.values] : field.values;
  select.append(...["", ...choices].map((value) => new Option(value, value)));
  return select;
}

// Returns text, which the server reads as a value of the field's kind.
export function read(field, control) {
  const items = control.value.split("\n").map((line) => line.trim()).filter(Boolean);
  return items.length ? field.many ? items : items[0] : null;
}

export function write(control, value) {
  const items = [value ?? []].flat(), text = items.join("\n");
  if (control.options && ![...control.options].some((option) => option.value === text)) control.append(new Option(text, text));
  if (control.rows) control.rows = Math.max(1, items.length);
  control.value = text;
}
