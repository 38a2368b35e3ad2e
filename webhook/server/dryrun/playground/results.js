/** A card for each workload: its violations, its warnings, and its resources. */

import { byId, counted, element, linkButton, redraw } from "./dom.js";
import { lineLink, severityOf } from "./lines.js";
import { titleOf } from "./summary.js";

const PAGE_SIZE = 50;
const ROLES = { app: "Container", init: "Init container", sidecar: "Sidecar" };
const CHANGED_BY = { "limit-range": "from a LimitRange", kubernetes: "set by Kubernetes" };

const urgency = (result) => (!result.allowed ? 2 : result.violations.length ? 1 : 0);
const byUrgency = (results) => results.toSorted((a, b) => urgency(b) - urgency(a));

export function showResults({ results, notes }, shown = PAGE_SIZE) {
  const noteItems = notes.slice(0, shown).map(noteItem);
  const hidden = Math.max(results.length - shown, 0) + Math.max(notes.length - shown, 0);
  redraw(
    byId("results"),
    notes.length && element("article", { className: "card" }, element("ul", { className: "messages" }, noteItems)),
    byUrgency(results).slice(0, shown).map(card),
    hidden && linkButton(`Show more of the ${counted(hidden, "other")}`, () => showResults({ results, notes }, shown * 2)),
  );
}

/** Scroll to the card of one of the report's results, which may not have been drawn yet. */
export function scrollToResult(report, result) {
  const index = byUrgency(report.results).indexOf(result);
  const heading = () => byId("results").querySelectorAll("h2")[index];
  if (!heading()) showResults(report, index + PAGE_SIZE);
  heading().parentElement.scrollIntoView();
}

function noteItem(note) {
  const [, line, text] = /^(?:<stdin>(?::(\d+))?: )?(.*)/s.exec(note);
  return element("li", {}, lineLink({ line: Number(line) }), element("span", {}, text));
}

function card(result) {
  const badge = (text, severity = "") => element("span", { className: `badge ${severity}` }, text);
  const repeatsViolation = ({ rule, text }) =>
    result.violations.some((violation) => violation.rule === rule && text.includes(violation.problem));
  const warnings = result.warningDetails
    .filter((warning) => !repeatsViolation(warning))
    .map((warning) => element("li", { className: "warn" }, lineLink(warning), element("span", {}, warning.text)));
  return element(
    "article",
    { className: "card" },
    element(
      "h2",
      {},
      element("span", {}, titleOf(result)),
      result.mode !== "enforce" && badge(`mode ${result.mode}`, "warn"),
      badge(`QoS ${result.qos}`),
      result.allowed ? badge("allowed", "good") : badge("denied", "bad"),
    ),
    element("ul", { className: "messages" }, result.violations.map(violationItem), warnings),
    result.resources && table("The pod as a whole", result.resources),
    result.containers.map((each) => table(`${ROLES[each.role]} ${each.name}`, each)),
  );
}

function violationItem(violation) {
  return element(
    "li",
    { className: severityOf(violation) },
    lineLink(violation),
    element("code", {}, violation.rule),
    element("div", {}, violation.container && `${violation.container}: `, violation.problem),
    element("div", { className: "faint" }, violation.remedy),
    violation.effect !== "deny" && element("div", {}, whyAllowed(violation)),
  );
}

function whyAllowed({ effect, exception, reason }) {
  if (exception) return describeException(exception);
  if (effect === "audit" || reason === "would be refused") return `Allowed only because the mode is ${effect}.`;
  return reason ? `Allowed: ${reason}.` : "Allowed: this is only advice.";
}

function describeException({ name, expires, reason }) {
  const which = name ? `the exception "${name}"` : "an exception";
  return `Allowed by ${which}, ${expires ? `until ${expires}` : "which never expires"}${reason ? `: ${reason}` : "."}`;
}

function table(caption, { written, changes }) {
  const resources = new Set([...Object.keys({ ...written.requests, ...written.limits }), ...changes.map((each) => each.resource)]);
  const heads = ["Resource", "Request", "Limit"].map((head) => element("th", { scope: "col" }, head));
  const rows = [...resources].sort().map((resource) =>
    element(
      "tr",
      {},
      element("th", { scope: "row" }, resource),
      ["request", "limit"].map((side) =>
        cell(written[`${side}s`][resource], changes.filter((each) => each.resource === resource && each.side === side)),
      ),
    ),
  );
  const nothing = element("tr", {}, element("td", { className: "faint" }, "No requests or limits, and none are added."));
  return element("table", {}, element("caption", {}, caption), rows.length ? [element("tr", {}, heads), ...rows] : nothing);
}

/** The amount as it is written, then what happens to it, then what would if it were enforced. */
function cell(written, changes) {
  const before = written === undefined ? "none" : typeof written === "string" ? written : JSON.stringify(written);
  const applied = changes.find((change) => change.applied);
  const unenforced = changes.find((change) => !change.applied);
  return element(
    "td",
    { className: "amount" },
    element("span", { className: applied || written === undefined ? "faint" : "" }, applied ? `${before} →` : before),
    applied && [" ", element("ins", {}, applied.value ?? "none")],
    CHANGED_BY[applied?.by] && element("small", {}, CHANGED_BY[applied.by]),
    unenforced && element("small", { className: "unenforced" }, `${unenforced.value ?? "removed"} if enforced`),
  );
}
