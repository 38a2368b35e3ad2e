/** The banner that stays in view: the outcome, the policy, and each error or denied workload. */

import { byId, counted, element, redraw } from "./dom.js";
import { lineLink } from "./lines.js";

const MAX_LISTED = 500;

export const titleOf = (result) => `${result.kind} ${result.namespace}/${result.name}`;

/** The last outcome loses its colour at once. Its list stays, so that the page does not jump. */
export function showChecking() {
  setHeadline("neutral", "Checking…");
  byId("policy-used").textContent = "";
  byId("brief").classList.add("outdated");
}

export function showInvitation() {
  showBanner("neutral", "Paste a manifest to check it", []);
}

export function showSummary({ report, failure, canRetry }) {
  if (failure) return showBanner("bad", "Could not check", [element("li", {}, failure)], { canRetry });
  const denied = report.results.filter((result) => !result.allowed);
  const items = [
    ...report.errors.map((error) => element("li", {}, lineLink(error), element("span", {}, error.cause))),
    ...denied.slice(0, MAX_LISTED).map(deniedItem),
    denied.length > MAX_LISTED && element("li", {}, `And ${counted(denied.length - MAX_LISTED, "other")}.`),
  ];
  showBanner(...headline(report), items, { canRetry, policy: report.policy });
}

/** The severity and the words of a report's outcome. */
export function headline({ results, errors }) {
  const denied = results.filter((result) => !result.allowed).length;
  const all = counted(results.length, "workload");
  if (errors.length) return ["bad", results.length ? "Could not check all of it" : "Could not check"];
  if (!results.length) return ["neutral", "No workload to check"];
  if (denied) return ["bad", `Denied: ${denied.toLocaleString("en")} of ${all}`];
  if (results.some((result) => result.violations.length)) return ["warn", `Allowed with violations: ${all}`];
  return ["good", `Allowed: ${all}`];
}

function deniedItem(result) {
  const denials = result.violations.filter((violation) => violation.effect === "deny");
  const rules = [...new Set(denials.map((violation) => violation.rule))];
  return element("li", {}, lineLink(denials[0], titleOf(result)), element("code", {}, rules.join(", ")));
}

function showBanner(severity, text, items, { canRetry = false, policy = null } = {}) {
  setHeadline(severity, text);
  if (!canRetry && document.activeElement === byId("retry")) byId("show-results").focus();
  byId("retry").hidden = !canRetry;
  byId("policy-used").textContent = policy ? `${policy.source === "live" ? "Live" : "Your"} policy, extends ${policy.extends}` : "";
  byId("policy-used").title = policy ? `Digest ${policy.digest}` : "";
  byId("brief").classList.remove("outdated");
  redraw(byId("brief"), items);
}

function setHeadline(severity, text) {
  byId("summary").className = `banner ${severity}`;
  byId("headline").textContent = text;
}
