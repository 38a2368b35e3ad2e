/** `tag` may carry classes: "p.faint". Strings become text, so nothing a user wrote is markup. */
function element(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const made = document.createElement(name);
  made.classList.add(...classes);
  made.append(...children.flat().filter((child) => child));
  return made;
}

const numbers = new Intl.NumberFormat("en");

function counted(number, noun) {
  return `${numbers.format(number)} ${noun}${number === 1 ? "" : "s"}`;
}

function utc(date) {
  return `${date.toISOString().slice(0, 16).replace("T", " ")} UTC`;
}

const TONES = {
  bad: ["denied", "unjudged", "killed", "limit-below-use", "quota", "running-unenforced", "autoscaler",
    "denied if enforced", "newly denied", "newly at risk", "not ready", "overfull", "too small", "expired",
    "problem"],
  warn: ["warned", "killed-at-own-limit", "unmeasured", "withheld", "unknown", "expiring"],
  good: ["ready", "clean", "no longer denied"],
};

function toneOf(word) {
  return Object.keys(TONES).find((tone) => TONES[tone].includes(word)) ?? "neutral";
}

function badge(word) {
  return element(`span.badge.${toneOf(word)}`, word);
}

/** A row that opens. Its contents are built only then. */
function expandable(summary, contents) {
  const details = element("details", summary);
  const fill = () => details.append(element("div.contents", contents()));
  details.addEventListener("toggle", fill, { once: true });
  return element("li", details);
}

/** Text with a button that copies it or, where the browser forbids that, selects it. */
function copyable(text, what) {
  const code = element("pre", text);
  const button = element("button", "Copy");
  button.ariaLabel = `Copy ${what}`;
  button.addEventListener("blur", () => (button.textContent = "Copy"));
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(text);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(code);
      button.textContent = "Selected";
    }
    document.getElementById("announcement").textContent = `${button.textContent} ${what}`;
  });
  return element("div.copyable", code, button);
}
