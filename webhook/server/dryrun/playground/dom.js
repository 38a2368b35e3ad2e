const TOAST_MS = 5000;
let toastTimer;

export const byId = (id) => document.getElementById(id);

export const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** An element. Children that are strings become text, so nothing that a user wrote is markup. */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter((child) => child));
  return made;
}

export const linkButton = (text, onclick) => element("button", { type: "button", className: "link", onclick }, text);

/** Replace the children. If one of their buttons had the focus, its nearest successor gets it. */
export function redraw(parent, ...children) {
  const buttons = () => [...parent.querySelectorAll("button")];
  const index = buttons().indexOf(document.activeElement);
  parent.replaceChildren(...children.flat().filter((child) => child));
  if (index >= 0) (buttons()[index] ?? buttons().at(-1) ?? byId("show-results")).focus({ preventScroll: true });
}

export function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast").replaceChildren(), TOAST_MS);
}

/** Whether it was copied. Over plain HTTP, other than from localhost, there is no clipboard API. */
export async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text).then(() => true, () => false);
  const fill = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill);
  const copied = document.execCommand("copy");
  document.removeEventListener("copy", fill);
  return copied;
}
