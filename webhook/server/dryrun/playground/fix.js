/** The fixed manifest: its diff, what is left to do, and the ways to take it. */

import { Client } from "./client.js";
import { byId, copy, counted, element, linkButton, redraw, toast } from "./dom.js";
import { currentWork, replaceWork } from "./form.js";
import { headline, titleOf } from "./summary.js";

const MAX_DIFF_LINES = 2000;
const MAX_LINE_LENGTH = 2000;
const MAX_MESSAGES = 20;
const SEVERITY_OF_LINE = { "+": "good", "-": "bad", "@": "neutral" };
const DEFAULTS_HINT = 'The webhook adds the defaults to each pod. To have them in the manifest, tick "Write the defaults too".';

const client = new Client();
/** Null unless it belongs to what is in the form now. */
let fixed = null;

export function startFix() {
  byId("defaults").onchange = updateFix;
  byId("apply").onclick = () => {
    replaceWork({ manifest: fixed }, "fix");
    byId("show-results").click();
    byId("show-results").focus();
  };
  byId("copy").onclick = async () => toast((await copy(fixed)) ? "Copied." : "The browser refused to copy; download it.");
  byId("download").onclick = () => {
    const href = URL.createObjectURL(new Blob([fixed]));
    element("a", { href, download: /^\s*\{\s*"/.test(fixed) ? "fixed.json" : "fixed.yaml" }).click();
    URL.revokeObjectURL(href);
  };
}

export function withdrawFix() {
  client.cancel();
  offer(null);
  byId("fix-report").classList.add("outdated");
}

export function clearFix() {
  withdrawFix();
  draw();
}

/** The fix is asked for only while it is on show. */
export async function updateFix() {
  withdrawFix();
  if (byId("fix").hidden) return;
  const work = currentWork();
  if (!work.manifest.trim()) return draw();
  if (!byId("fix-report").hasChildNodes()) draw(paragraph("Fixing…"));
  const withDefaults = byId("defaults").checked;
  const outcome = await client.dryRun(work, { fix: true, strict: withDefaults });
  if (!outcome) return;
  const { report, failure, canRetry } = outcome;
  const problems = failure ? [failure] : [...report.errors, ...(report.unfixed ?? [])].map((error) => error.cause);
  if (problems.length) {
    const items = problems.map((text) => element("li", { className: "bad" }, text));
    return draw(card("bad", "Could not fix it", items, canRetry && linkButton("Try again", updateFix)));
  }
  offer(report.fix?.manifest ?? null);
  draw(outcomeCard(report, withDefaults), report.fix && diffCard(report.fix.diff));
}

function offer(manifest) {
  fixed = manifest;
  for (const id of ["apply", "copy", "download"]) byId(id).disabled = manifest === null;
}

function draw(...children) {
  byId("fix-report").classList.remove("outdated");
  redraw(byId("fix-report"), ...children);
}

const paragraph = (text) => element("p", { className: "faint" }, text);

function card(severity, title, items, footer) {
  const hidden = items.length - MAX_MESSAGES;
  return element(
    "article",
    { className: "card" },
    element("p", { className: `headline ${severity}` }, title),
    element("ul", { className: "messages" }, items.slice(0, MAX_MESSAGES)),
    hidden > 0 && paragraph(`And ${counted(hidden, "other")}.`),
    footer,
  );
}

/** The report is of the fixed manifest, so its lines are not those of the editor. */
function outcomeCard(report, withDefaults) {
  const item = (className, result, text) => element("li", { className }, element("b", {}, titleOf(result)), ": ", text);
  const denials = report.results.flatMap((result) =>
    result.violations
      .filter(({ effect }) => effect === "deny")
      .map(({ container, problem, remedy }) => item("bad", result, `${container ? `${container}: ` : ""}${problem}; ${remedy}`)),
  );
  const cautions = report.results.flatMap((result) =>
    result.warningDetails
      .filter(({ type }) => type === "guess" || type === "autoscaler")
      .map(({ text }) => item("warn", result, text)),
  );
  const [severity, outcome] = headline(report);
  if (report.fix) return card(severity, `After this fix: ${outcome.toLowerCase().replace(":", ",")}`, [...denials, ...cautions]);
  if (denials.length) return card("bad", "This needs a fix by hand", denials);
  const hasDefaults = !withDefaults && report.results.some((result) => result.patch.length);
  return card("neutral", "Nothing to fix", [], hasDefaults && paragraph(DEFAULTS_HINT));
}

function diffCard(diff) {
  const lines = diff.trimEnd().split("\n").slice(2);
  const cut = (line) => (line.length > MAX_LINE_LENGTH ? `${line.slice(0, MAX_LINE_LENGTH)}…` : line);
  const rows = lines.slice(0, MAX_DIFF_LINES).map((line) => element("div", { className: SEVERITY_OF_LINE[line[0]] ?? "" }, cut(line)));
  const hidden = lines.length - MAX_DIFF_LINES;
  return [
    element("pre", { className: "card diff", ariaLabel: "Diff", role: "figure" }, rows),
    hidden > 0 && paragraph(`And ${counted(hidden, "more line")}. The fixed manifest has every change.`),
  ];
}
