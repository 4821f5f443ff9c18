// The dialog and the toast. model/messages.js opens them.
import { h } from "../core/dom.js";
import { entryOf, forget } from "../core/requests.js";
import { typed } from "../core/store.js";
import { closeDialog, confirm, hush } from "../model/messages.js";
import { button, field, form, iconButton, submitButton } from "./controls.js";
import { problem } from "./feedback.js";
import { icon } from "./icons.js";

/** The element stays in the page, so that the browser gives the focus back when it closes. */
export function dialogBox(dialog) {
  const showOrClose = (element) => {
    if (!dialog) return element.close();
    if (!element.open) element.showModal();
    element.querySelector("input")?.select();
  };
  const onclose = ({ target }) => target.open || closeDialog();
  return h("dialog", { "aria-labelledby": "dialog-title", effect: [showOrClose, dialog], onclose },
    dialog && question(dialog));
}

function question(dialog) {
  const { key, title, text, details, verb, isDangerous, field: asked, run, waysOut } = dialog;
  const { status, error } = entryOf(key) ?? {};
  const isBusy = status === "busy";
  const wayOut = waysOut?.[error?.code];
  return form("form.stack", () => confirm(dialog, run),
    h("h2", { id: "dialog-title" }, title),
    text && h("p.quiet", null, text),
    details?.map((sentence) => h("p", { dir: "auto" }, sentence)),
    asked && field(asked.label, "dialog", {
      required: true,
      pattern: ".*\\S.*",
      readonly: isBusy,
      suggestions: asked.suggestions?.(typed("dialog")),
      onChange: () => forget(key), // the error was about another name
    }),
    error && problem(error, wayOut && button(wayOut.verb, () => confirm(dialog, wayOut.run))),
    h("div.row.end", null,
      button(isBusy ? "Close" : "Cancel", closeDialog),
      submitButton(verb, { kind: isDangerous ? "danger" : "primary", isBusy })));
}

export function toastBox(toast) {
  const symbols = { good: "check", notice: "info", bad: "alert" };
  return h("div.toasts", { role: "status" }, toast && h("div.toast", { "data-tone": toast.tone },
    icon(symbols[toast.tone]), h("p", null, toast.text), iconButton("close", "Close the message", hush)));
}
