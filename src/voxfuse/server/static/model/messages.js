// The dialog that asks before a change, and the passing message at the foot of the page.
import { worded } from "../core/problems.js";
import { entryOf, forget, perform } from "../core/requests.js";
import { state, typed, update } from "../core/store.js";

const TOAST_MILLISECONDS = 6000;

/** Good news goes by itself. A problem or a notice stays until it is closed, or the user moves on. */
export function tell(text, { tone = "good" } = {}) {
  const toast = { text, tone };
  update(() => (state.toast = toast));
  if (tone === "good") setTimeout(() => state.toast === toast && hush(), TOAST_MILLISECONDS);
}

export const complain = (problem) => tell(worded(problem), { tone: "bad" });

export const hush = () => update(() => (state.toast = null));

export function tellWithNotices(text, notices) {
  tell([text, ...notices.map(worded)].join(" "), { tone: notices.length ? "notice" : "good" });
}

/** Runs a small action that has no place of its own to show a failure. */
export function attempt(key, action) {
  perform(key, (signal) => action(signal).catch(complain));
}

/**
 * Opens the dialog. `dialog` has:
 * - `key`, which names the change, so that it cannot run twice at once;
 * - `title`, `text`, `verb` and `isDangerous`, and `details` if there are sentences on what it takes with it;
 * - `field: { label, value, suggestions(text) }`, if it asks for a name;
 * - `run(name)`, which makes the change;
 * - `waysOut`, which maps an error's code to `{ verb, run(name) }`.
 */
export function ask(dialog) {
  if (entryOf(dialog.key)?.status !== "busy") forget(dialog.key);
  update(() => {
    state.dialog = dialog;
    state.fields.dialog = dialog.field?.value ?? "";
  });
}

export const closeDialog = () => update(() => (state.dialog = null));

/** A failure stays in the dialog, beside what was typed. If that was closed meanwhile, it is told instead. */
export function confirm({ key }, run) {
  const name = typed("dialog").normalize();
  perform(key, async () => {
    try {
      await run(name);
      if (state.dialog?.key === key) closeDialog();
    } catch (error) {
      if (state.dialog?.key !== key) complain(error);
      throw error;
    }
  });
}
