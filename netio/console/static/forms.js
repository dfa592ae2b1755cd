import { fill, h } from "./dom.js";
import { reason } from "./format.js";
import { refresh } from "./live.js";
import { button, notice } from "./widgets.js";

/** @param {string} name @param {Partial<HTMLInputElement>} [settings] */
export const input = (name, settings) => h("input", { name, autocomplete: "off", spellcheck: false, ...settings });

/** @param {string} name @param {[value: string, label: string][]} choices */
export const select = (name, choices) => h("select", { name }, choices.map(([value, label]) => h("option", { value }, label)));

/** @param {string} label @param {HTMLElement} control */
export const field = (label, control) => h("label", "field", h("span", "", label), control);

/**
 * A form that shows why its action failed, and cannot be sent twice at once.
 * @param {Child} fields
 * @param {string} verb
 * @param {() => Promise<unknown>} act
 * @param {Child} [otherButtons]
 */
export function form(fields, verb, act, otherButtons) {
  const failure = h("div", "failure");
  const submit = h("button", "primary", verb);
  /** @param {SubmitEvent} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    submit.disabled = true;
    await act().catch((error) => fill(failure, notice("bad", reason(error))));
    submit.disabled = false;
  };
  return h("form", { onsubmit }, fields, failure, h("footer", "", otherButtons, submit));
}

/** @param {string} title @param {Child} fields @param {string} verb @param {() => Promise<Child>} act says what it has done */
export function ask(title, fields, verb, act) {
  const finish = async () => {
    const toast = h("div", { className: "toast", role: "status" }, await act());
    dialog.close();
    document.querySelector(".toast")?.remove();
    document.body.append(toast);
    setTimeout(() => toast.remove(), 8000);
    refresh();
  };
  /** @type {HTMLDialogElement} */
  const dialog = h("dialog", { onclose: () => dialog.remove() },
    h("h2", "", title), form(fields, verb, finish, button("Cancel", () => dialog.close())));
  document.body.append(dialog);
  dialog.showModal();
}
