// Users' text is only ever set as text.

export const part = (id) => document.getElementById(id);

export function element(tag, className, text, onclick) {
  return Object.assign(document.createElement(tag), { className, textContent: text ?? "", onclick });
}

// A disabled button would drop the keyboard's focus.
export function enable(id, enabled) {
  part(id).setAttribute("aria-disabled", !enabled);
}

export function showError(id, error) {
  part(id).hidden = !error;
  part(id).textContent = error?.message ?? "";
}

export function tell(status) {
  part("status").textContent = status;
}

export function onSubmit(id, handle) {
  part(id).onsubmit = (event) => {
    event.preventDefault();
    handle();
  };
}
