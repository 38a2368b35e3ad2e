import { element } from "./dom.js";

const MOST_SHOWN = 100;
const ROLES = { app: "Container", init: "Init container", sidecar: "Sidecar" };

const toneOf = (violation) => (violation.effect === "deny" ? "bad" : "warn");
const counted = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

/** Each line that is at fault, with its tone. */
export function tones({ results, errors }) {
  const violations = results.flatMap((result) => result.violations);
  return [
    ...violations.map((violation) => [violation.line, toneOf(violation)]),
    ...errors.filter((error) => error.line).map((error) => [error.line, "bad"]),
  ];
}

/** Draw a dry run's answer. `locate` says which editor holds a line. */
export function show(verdict, locate) {
  const link = (line) => {
    const place = locate(line);
    return element("button", { type: "button", onclick: () => place.editor.goTo(place.line) }, place.label);
  };
  const remarks = [
    ...verdict.errors.map((error) => element("li", { className: "bad" }, error.line && link(error.line), error.cause)),
    ...verdict.notes.map((note) => element("li", {}, note.replace(/^<stdin>\S* /, ""))),
  ];
  const results = verdict.results.toSorted((a, b) => a.allowed - b.allowed);
  const hidden = results.length - MOST_SHOWN;
  const [className, textContent] = headline(verdict);
  Object.assign(document.getElementById("verdict"), { className, textContent });
  document.getElementById("results").replaceChildren(
    element(
      "div",
      {},
      remarks.length && element("article", {}, element("ul", {}, remarks.slice(0, MOST_SHOWN))),
      results.slice(0, MOST_SHOWN).map((result) => card(result, link)),
      hidden > 0 && element("p", {}, `And ${hidden} more; plimsoll check lists them all.`),
    ),
  );
}

function headline({ results, errors }) {
  const denied = results.filter((result) => !result.allowed).length;
  const all = counted(results.length, "workload");
  if (errors.length) return ["bad", "Could not check"];
  if (!results.length) return ["", "Nothing to check"];
  if (denied) return ["bad", `Denied: ${denied} of ${all}`];
  if (results.some((result) => result.violations.length)) return ["warn", `Allowed with violations: ${all}`];
  return ["good", `Allowed: ${all}`];
}

function card(result, link) {
  const badge = (text, tone = "") => element("span", { className: `badge ${tone}` }, text);
  const told = (warning) =>
    result.violations.some(({ effect, problem }) => effect === "warn" && warning.includes(problem));
  const violations = result.violations.map((violation) =>
    element(
      "li",
      { className: toneOf(violation) },
      link(violation.line),
      element("code", {}, violation.rule),
      element("div", {}, violation.container && `${violation.container}: `, violation.problem),
      element("div", { className: "faint" }, violation.remedy),
    ),
  );
  const warnings = result.warnings.filter((warning) => !told(warning));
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
