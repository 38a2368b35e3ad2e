import { element } from "./dom.js";

const MAX_SHOWN = 100;
const ROLES = { app: "Container", init: "Init container", sidecar: "Sidecar" };

const severityOf = (violation) => (violation.effect === "deny" ? "bad" : "warn");
const pluralize = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

/** Each line that has a violation or an error, with lines severity. */
export function markedLines({ results, errors }) {
  const violations = results.flatMap((result) => result.violations);
  return [
    ...violations.map((violation) => [violation.line, severityOf(violation)]),
    ...errors.filter((error) => error.line).map((error) => [error.line, "bad"]),
  ];
}

/** Draw a dry run's report. `locate` says which editor holds a line. */
export function show(report, locate) {
  const link = (line) => {
    const position = locate(line);
    return element("button", { type: "button", onclick: () => position.editor.goTo(position.line) }, position.label);
  };
  const messages = [
    ...report.errors.map((error) => element("li", { className: "bad" }, error.line && link(error.line), error.cause)),
    ...report.notes.map((note) => element("li", {}, note.replace(/^<stdin>\S* /, ""))),
  ];
  const results = report.results.toSorted((a, b) => a.allowed - b.allowed);
  const hidden = results.length - MAX_SHOWN;
  const [className, textContent] = headline(report);
  Object.assign(document.getElementById("summary"), { className, textContent });
  document.getElementById("results").replaceChildren(
    element(
      "div",
      {},
      messages.length && element("article", {}, element("ul", {}, messages.slice(0, MAX_SHOWN))),
      results.slice(0, MAX_SHOWN).map((result) => card(result, link)),
      hidden > 0 && element("p", {}, `And ${hidden} more; plimsoll check lists them all.`),
    ),
  );
}

function headline({ results, errors }) {
  const denied = results.filter((result) => !result.allowed).length;
  const all = pluralize(results.length, "workload");
  if (errors.length) return ["bad", "Could not check"];
  if (!results.length) return ["", "Nothing to check"];
  if (denied) return ["bad", `Denied: ${denied} of ${all}`];
  if (results.some((result) => result.violations.length)) return ["warn", `Allowed with violations: ${all}`];
  return ["good", `Allowed: ${all}`];
}

function card(result, link) {
  const badge = (text, severity = "") => element("span", { className: `badge ${severity}` }, text);
  const repeatsViolation = (warning) =>
    result.violations.some(({ effect, problem }) => effect === "warn" && warning.includes(problem));
  const violations = result.violations.map((violation) =>
    element(
      "li",
      { className: severityOf(violation) },
      link(violation.line),
      element("code", {}, violation.rule),
      element("div", {}, violation.container && `${violation.container}: `, violation.problem),
      element("div", { className: "faint" }, violation.remedy),
    ),
  );
  const warnings = result.warnings.filter((warning) => !repeatsViolation(warning));
  return element(
    "article",
    {},
    element(
      "h2",
      {},
      element("span", {}, `${result.kind} ${result.namespace}/${result.name}`),
      result.mode !== "enforce" && badge(`mode ${result.mode}`, "warn"),
      badge(`QoS ${result.qos}`),
      result.allowed ? badge("allowed", "good") : badge("denied", "bad"),
    ),
    element("ul", {}, violations, warnings.map((warning) => element("li", { className: "warn" }, warning))),
    result.resources && table("The pod as a whole", result.resources),
    result.containers.map((each) => table(`${ROLES[each.role]} ${each.name}`, each)),
  );
}

function table(caption, container) {
  const { written } = container;
  const resources = Object.keys({ ...written.requests, ...written.limits, ...container.requests, ...container.limits });
  const heads = ["Resource", "Request", "Limit"].map((head) => element("th", { scope: "col" }, head));
  const rows = resources.sort().map((resource) =>
    element(
      "tr",
      {},
      element("th", { scope: "row" }, resource),
      ["requests", "limits"].map((side) => cell(written[side][resource], container[side][resource])),
    ),
  );
  return element("table", {}, element("caption", {}, caption), element("tr", {}, heads), rows);
}

/** As written, and then as it would run if that differs. */
function cell(written, after = "none") {
  const before = written === undefined ? "none" : typeof written === "string" ? written : JSON.stringify(written);
  if (before === after) return element("td", { className: written === undefined ? "faint" : "" }, before);
  return element("td", {}, element("span", { className: "faint" }, `${before} → `), element("ins", {}, after));
}
