/** From a report's line numbers to the editors. */

import { linkButton } from "./dom.js";
import { editors } from "./form.js";

const FAULT_OF_A_KEY = /: (unknown|misplaced) field|names no resource/;

export const severityOf = (violation) => (violation.effect === "deny" ? "bad" : "warn");

const editorOf = (item) => (item.file === "policy" ? editors.policy : editors.manifest);

/** A button that goes to the line of a violation, a warning or an error. Null if it has none. */
export function lineLink(item) {
  const text = `${item.file === "policy" ? "policy " : ""}line ${item.line}`;
  return item.line ? linkButton(text, () => goToLine(item)) : null;
}

export function goToLine(item) {
  const key = item.resource ?? /([\w-]+): /.exec(item.cause ?? "")?.[1];
  editorOf(item).goTo(item.line, key, FAULT_OF_A_KEY.test(item.cause ?? item.problem) ? "key" : "value");
}

/** Colour the number of each line that has something to say. The worst is set last. */
export function markLines({ results, errors }) {
  const violations = results.flatMap((result) => result.violations);
  const warnings = [...violations, ...results.flatMap((result) => result.warningDetails)];
  const failures = [...violations.filter((each) => each.effect === "deny"), ...errors];
  for (const editor of Object.values(editors)) {
    const marks = (items, severity) => items.filter((item) => editorOf(item) === editor).map(({ line }) => [line, severity]);
    editor.mark(new Map([...marks(warnings, "warn"), ...marks(failures, "bad")]));
  }
}
