// Small helpers for the page. Text only ever becomes text nodes, so a name cannot be markup.

export const $ = (id) => document.getElementById(id);

export function element(tag, { style, ...properties } = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  Object.assign(node.style, style);
  node.append(...children.filter(Boolean));
  return node;
}

export function tell(text, bad = false) {
  $("message").textContent = text;
  $("message").className = bad ? "bad" : "";
}

/** Wraps an event handler so that its failure is shown on the page. */
export function guarded(action, busyText = "") {
  return async (...values) => {
    tell(busyText);
    try {
      await action(...values);
      if ($("message").textContent === busyText) tell("");
    } catch (error) {
      tell(error.message, true);
    }
  };
}

export function smallButton(text, label, action) {
  return element("button", { className: "small", ariaLabel: label, onclick: guarded(action) }, text);
}

/** Calls `action` with the files that are chosen in a file input or dropped on it. */
export function onFiles(input, action) {
  const zone = input.parentElement;
  input.ondragenter = () => zone.classList.add("over");
  input.ondragleave = input.ondrop = () => zone.classList.remove("over");
  input.onchange = () => {
    const files = [...input.files];
    input.value = "";
    if (files.length) action(files);
  };
}

/** Asks for a text, or with no `value` for agreement. Resolves to null if the user cancels. */
export function ask(question, verb, value) {
  $("question").textContent = question;
  $("agree").textContent = verb;
  $("reply").hidden = $("reply").disabled = value === undefined;
  $("reply").value = value ?? "";
  $("dialog").returnValue = "";
  $("dialog").showModal();
  return new Promise((resolve) => {
    $("dialog").onclose = () => resolve($("dialog").returnValue ? $("reply").value || true : null);
  });
}
