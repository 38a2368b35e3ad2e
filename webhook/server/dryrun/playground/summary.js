/** The banner that stays in view: the outcome, the policy, and each error or denied workload. */

import { byId, counted, element, linkButton, redraw } from "./dom.js";
import { goToLine, lineLink } from "./lines.js";

const MAX_LISTED = 500;

export const titleOf = (result) => `${result.kind} ${result.namespace}/${result.name}`;

/** The last outcome loses its colour at once. Its list stays, so that the page does not jump. */
export function showChecking() {
  setHeadline("neutral", "Checking…");
  byId("policy-used").textContent = "";
  byId("brief").classList.add("outdated");
}

/** `policy` is the one that was checked, if any was. */
export function showInvitation(policy) {
  const text = policy?.source === "request" ? "The policy is valid. Paste a manifest to try it" : "Paste a manifest to check it";
  showBanner("neutral", text, [], { policy });
}

export function showDamagedLink(checkOwnWork) {
  showBanner("bad", "That link is damaged or cut short", [
    element("li", {}, "Nothing in it was opened or checked. Ask for the whole link again."),
    checkOwnWork && element("li", {}, linkButton("Check what was already in the editor", checkOwnWork)),
  ]);
}

/** `showDecision` is called with a result when its link is followed. */
export function showSummary({ report, failure, canRetry }, showDecision) {
  if (failure) return showBanner("bad", "Could not check", [element("li", {}, failure)], { canRetry });
  const denied = report.results.filter((result) => !result.allowed);
  const items = [
    ...report.errors.map((error) => element("li", {}, lineLink(error), element("span", {}, error.cause))),
    ...denied.slice(0, MAX_LISTED).map((result) => deniedItem(result, showDecision)),
    denied.length > MAX_LISTED && element("li", {}, `And ${counted(denied.length - MAX_LISTED, "other")}.`),
  ];
  showBanner(...headline(report), items, { canRetry, policy: report.policy });
}

/** The severity and the words of a report's outcome. */
export function headline({ results, errors, unchecked }) {
  const denied = results.filter((result) => !result.allowed).length;
  const rest = unchecked.length ? `, and ${unchecked.length.toLocaleString("en")} unchecked` : "";
  const all = counted(results.length, "workload") + rest;
  if (errors.length) return ["bad", results.length ? "Could not check all of it" : "Could not check"];
  if (!results.length) return [rest ? "warn" : "neutral", `No workload to check${rest}`];
  if (denied) return ["bad", `Denied: ${denied.toLocaleString("en")} of ${all}`];
  if (results.some((result) => result.violations.length)) return ["warn", `Allowed with violations: ${all}`];
  return [rest ? "warn" : "good", `Allowed: ${all}`];
}

function deniedItem(result, showDecision) {
  const denials = result.violations.filter((violation) => violation.effect === "deny");
  const rules = [...new Set(denials.map((violation) => violation.rule))];
  const follow = () => {
    // Where the summary sticks, the panes are stacked, and only one of them can be in view.
    if (getComputedStyle(byId("summary")).position !== "sticky") goToLine(denials[0]);
    showDecision(result);
  };
  return element("li", {}, linkButton(titleOf(result), follow), element("code", {}, rules.join(", ")));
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
