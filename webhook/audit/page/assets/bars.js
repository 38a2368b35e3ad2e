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

const STAGES = ["now", "once enforced", "as recommended"];

/** One resource's requests on a node, as shares of what is allocatable, now and once enforced. */
function requestsBar({ resource, whole, percents: [now, after], isOver: [, isOver] }) {
  return element(
    `span.gauge.${isOver ? "bad" : "plain"}`,
    element(
      "span",
      element("span.label", `${resource} `), element("b", `${now}% ${ARROW} ${after}%`),
      element("small", ` of ${whole}`), isOver && ", over",
    ),
    bar({ added: after, use: Math.min(now, after), limit: 100 }),
  );
}

/** What is taken of all nodes, or of a quota, at each of the stages. */
function stageBars({ whole, amounts, percents, isOver }) {
  const isShare = whole && whole !== "0";
  return STAGES.map((stage, index) => element(
    `span.gauge.${isOver[index] ? "bad" : "plain"}`,
    element(
      "span",
      element("span.label", `${stage} `),
      amounts[index] ? element("b", amounts[index]) : element("em", "unknown"),
      amounts[index] && isShare && ` (${percents[index]}%)`,
      isOver[index] && ", over",
    ),
    amounts[index] && isShare && bar({ use: percents[index], limit: 100 }),
  ));
}
