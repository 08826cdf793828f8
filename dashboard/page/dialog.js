// A form in front of the page. It lies outside the view, so updates leave what is typed alone.

import { fill, h } from "./elements.js";

let lists = 0;

// A text box that knows whether it has been edited. `options` are offered, and not enforced.
export function field(label, value, options = []) {
  const list = options.length > 0 && `options-${lists++}`;
  const input = h("input", {
    value,
    list,
    "aria-label": label,
    autocomplete: "off",
    spellcheck: "false",
  });
  const offered =
    list &&
    h(
      "datalist",
      { id: list },
      options.map((each) => h("option", { value: each })),
    );
  return {
    element: h("span", {}, input, offered),
    text: () => input.value.trim(),
    isEdited: () => input.value.trim() !== String(value),
  };
}

// Each row is a name and its fields.
export function fieldRows(rows) {
  const cells = ([name, ...fields]) => [
    h("span", {}, name),
    h(
      "div",
      {},
      fields.map(({ element }, index) => [index > 0 && "to", element]),
    ),
  ];
  return h("div", { class: "fields" }, rows.map(cells));
}

// It closes once `submit` has succeeded. Otherwise it shows the error, and can be corrected.
export function openDialog({ title, content, verb, submit }) {
  const problem = h("p", { class: "error", role: "alert" });
  const confirm = h("button", { type: "submit", class: "main" }, verb);
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  let isWaiting = false;
  const onsubmit = async (event) => {
    event.preventDefault();
    if (isWaiting) return;
    isWaiting = cancel.disabled = true;
    fill(problem);
    fill(confirm, `${verb}…`);
    try {
      await submit();
      dialog.close();
    } catch (error) {
      fill(problem, error.message);
    }
    isWaiting = cancel.disabled = false;
    fill(confirm, verb);
  };
  const buttons = h("div", { class: "controls" }, cancel, confirm);
  const form = h("form", { onsubmit }, h("h2", {}, title), content, problem, buttons);
  const dialog = h("dialog", { "aria-label": title }, form);
  // A request that has been sent cannot be called back.
  dialog.addEventListener("cancel", (event) => isWaiting && event.preventDefault());
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}
