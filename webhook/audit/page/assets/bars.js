// The script is ASCII, so that its hash still matches if a shell re-encodes the page.
const ARROW = "\u2192";

/** Each part is a class and a length. The text beside a bar always says the same in words. */
function bar(parts) {
  const scale = Math.max(...Object.values(parts));
  const made = element("span.bar");
  made.ariaHidden = "true";
  for (const [name, length] of Object.entries(parts)) {
    if (!length) continue;
    const part = made.appendChild(element(`i.${name}`));
    part.style.setProperty("--length", `${(100 * length) / scale}%`);
  }
  return made;
}

/** Use against the request and the limit. Without a reading, the bar is an empty outline. */
function useBar(size) {
  const [use, request, limit] = size.lengths;
  const isComparable = size.peak && (request || limit);
  const made = bar(isComparable ? { request, use, limit } : {});
  made.classList.toggle("unmeasured", !size.peak);
  return made;
}

function toneOfSize(size) {
  if (size.isShort) return "bad";
  return isNearLimit(size) || (size.peak && !size.isComplete) ? "warn" : "plain";
}

function isNearLimit({ lengths: [use, , limit] }) {
  return Boolean(limit) && use >= 0.9 * limit;
}

/** One resource's requests, as shares of what is allocatable, now and after the patches. */
function requestsBar(load, label) {
  const { now, after, allocatable, percents } = load;
  const words = percents ? `${percents[0]}% ${ARROW} ${percents[1]}%` : `${now} ${ARROW} ${after}`;
  const whole = allocatable ? ` of ${allocatable}` : " of an unknown total";
  return element(
    `span.gauge.${load.isOver ? "bad" : "plain"}`,
    element("span", label, element("b", words), element("small", whole), load.isOver && ", over"),
    percents && bar({ added: percents[1], use: Math.min(...percents), limit: 100 }),
  );
}
