// Buttons, forms and dialogs. Each acts once for one press.

import { Left } from "./api.js";
import { h, muted, problem, show, stack, toast } from "./dom.js";
import { visit } from "./place.js";

// The second half of a double click would land on whatever the first has put under the pointer.
addEventListener("click", (event) => event.detail > 1 && event.target.closest("button:not(.repeats)") && halt(event), true);

function halt(event) {
  event.preventDefault();
  event.stopPropagation();
}

async function once(element, work, failed) {
  if (element.hasAttribute("aria-busy")) return;
  element.setAttribute("aria-busy", "true");
  try {
    await work();
  } catch (error) {
    if (!(error instanceof Left)) failed(error);
    else if (error.message) toast(error.message, "bad");
  } finally {
    element.removeAttribute("aria-busy");
  }
}

export function button(label, work, kind = "plain") {
  const onclick = () => once(element, work, (error) => toast(error.message, "bad"));
  const element = h(`button.${kind}`, { type: "button", onclick }, label);
  return element;
}

export const submit = (label) => h("button.primary", { type: "submit" }, label);
export const field = (label, control, hint) => h("label.field", null, h("span", null, label), control, hint && muted(hint));
export const check = (label, attributes) => h("label.check", null, h("input", { type: "checkbox", ...attributes }), label);
export const columns = (...children) => h("div.columns", null, children);

// Each option is a value and its label.
export const choice = (attributes, options, chosen) =>
  h("select", attributes, options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)));

// An input, and a function that sets what it suggests.
export function suggesting(attributes, values = []) {
  const list = h("datalist", { id: crypto.randomUUID() });
  const suggest = (values) => show(list, values.map((value) => h("option", { value })));
  suggest(values);
  return [[h("input", { ...attributes, list: list.id, autocomplete: "off" }), list], suggest];
}

// `send` gets the form's data. What it returns, or its error, is shown below.
export function form(send, ...children) {
  const outcome = stack();
  const onsubmit = (event) => {
    event.preventDefault();
    once(element, async () => show(outcome, await send(new FormData(element))), (error) => show(outcome, problem(error)));
  };
  const onkeydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && element.requestSubmit();
  const element = h("form.stack", { onsubmit, onkeydown }, children);
  return [element, outcome];
}

// Leaving the page cancels it.
export function confirmed(title, verb, ...body) {
  const { signal } = visit;
  const choices = h(
    "div.row",
    null,
    h("button", { onclick: () => dialog.close(), autofocus: true }, "Cancel"),
    h("button.primary", { onclick: () => dialog.close("yes") }, verb),
  );
  const dialog = h("dialog", { "aria-label": title }, h("h2", null, title), stack(body), choices);
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    const end = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes" && !signal.aborted);
    };
    dialog.addEventListener("close", end);
    signal.addEventListener("abort", end);
  });
}
