/** From a report's line numbers to the editors. */

import { linkButton } from "./dom.js";
import { editors } from "./form.js";

export const severityOf = (violation) => (violation.effect === "deny" ? "bad" : "warn");

const editorOf = (item) => (item.file === "policy" ? editors.policy : editors.manifest);

/** A button that goes to the line of a violation, a warning or an error. Null if it has none. */
export function lineLink(item, text = `${item.file === "policy" ? "policy " : ""}line ${item.line}`) {
  const key = item.resource ?? /([\w-]+): /.exec(item.cause ?? "")?.[1];
  return item.line ? linkButton(text, () => editorOf(item).goTo(item.line, key)) : null;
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
