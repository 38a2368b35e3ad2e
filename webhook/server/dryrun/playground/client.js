/** Requests to /dry-run. */

const BASE_SECONDS = 10;
const SECONDS_PER_MIB = 15;
const HINT = "Is the server, or the port-forward, still running?";

/** Keeps one request in flight. A newer one cancels it, so an old report is never delivered. */
export class Client {
  #controller = new AbortController();

  cancel() {
    this.#controller.abort();
  }

  /** Resolves to `{report, canRetry}`, or to `{failure, canRetry}`; or to null if it was cancelled. */
  async dryRun(work, parameters = {}) {
    this.cancel();
    const { signal } = (this.#controller = new AbortController());
    const outcome = await send(work, parameters, signal);
    return signal.aborted ? null : outcome;
  }
}

async function send({ manifest, policy, namespace }, parameters, cancelled) {
  const query = new URLSearchParams({ namespace: namespace.trim(), ...parameters });
  const seconds = BASE_SECONDS + Math.round((SECONDS_PER_MIB * manifest.length) / 2 ** 20);
  const timeout = AbortSignal.timeout(seconds * 1000);
  const signal = AbortSignal.any([cancelled, timeout]);
  try {
    const response = await fetch(`dry-run?${query}`, { method: "POST", body: bodyOf(manifest, policy), signal });
    const report = parseReport(await response.text());
    if (report) return { report, canRetry: ![200, 400, 413].includes(response.status) };
    return { failure: `The response was HTTP ${response.status}, but not from Plimsoll. ${HINT}`, canRetry: true };
  } catch {
    const what = timeout.aborted ? `did not respond within ${seconds} s` : "does not respond";
    return { failure: `Plimsoll ${what}. ${HINT}`, canRetry: true };
  }
}

/** A form's text fields would have their line breaks changed, so these go as files. */
function bodyOf(manifest, policy) {
  if (!policy.trim()) return manifest;
  const form = new FormData();
  form.append("manifest", new Blob([manifest]));
  form.append("policy", new Blob([policy]));
  return form;
}

/** Null for anything else, such as a proxy's error page. */
function parseReport(text) {
  try {
    const report = JSON.parse(text);
    return Array.isArray(report.results) && Array.isArray(report.errors) ? report : null;
  } catch {
    return null;
  }
}
