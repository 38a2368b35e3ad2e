const report = JSON.parse(document.getElementById("report").textContent);
const section = (id) => document.getElementById(id);

/**
 * What cannot hold the recommended sizes: the nodes, or the quota of a `namespace`. As in
 * `recommend`, what is just as full without them does not count.
 */
function shortagesOf({ totals, quotas, workloads }) {
  const crowded = new Set(workloads.filter(({ lacksRoom }) => lacksRoom).map(({ namespace }) => namespace));
  const isShort = ({ isOver, namespace }) => isOver[2] && (namespace ? crowded.has(namespace) : crowded.size > 0);
  return [
    ...totals.filter(isShort).map(({ resource, amounts, percents, whole }) => ({
      text: `With all recommended sizes, pods would request ${percents[2]}% of the nodes' ${resource} `
        + `(${amounts[2]} of ${whole}), and some would stay Pending. Add nodes first.`,
    })),
    ...quotas.filter(isShort).map(({ namespace, name, resource, amounts, whole }) => ({
      namespace,
      text: `With all recommended sizes in ${namespace}, ResourceQuota ${name} has to allow ${amounts[2]} `
        + `of ${resource}, not ${whole}. Raise it first.`,
    })),
  ];
}

function showSummary({ cluster, headline, tone, summary, notes, scope }, shortages) {
  if (cluster) {
    document.title = `Plimsoll audit of ${cluster}`;
    section("cluster").textContent = `of ${cluster}`;
  }
  const ofNodes = shortages.filter(({ namespace }) => !namespace).map(({ text }) => text);
  const quotas = new Set(shortages.map(({ namespace }) => namespace).filter((each) => each)).size;
  const ofQuotas = quotas ? [`The recommended sizes need a larger quota in ${counted(quotas, "namespace")}.`] : [];
  section("summary").classList.add(tone === "good" && shortages.length ? "warn" : tone);
  section("summary").append(
    element("h2.headline", headline),
    ...summary.map((line) => element("p", line)),
    ...[...ofNodes, ...ofQuotas].map((line) => element("p", element("b", line))),
  );
  section("notes").querySelector("ul").append(...notes.map((note) => element("li", note)));
  section("notes").hidden = notes.length === 0;
  section("scope").append(...scope.map((line) => element("p", line)));
}

/** A page stays open, or is served long after it was made, so its age is kept current. */
function showAge({ made }) {
  const minutes = Math.max(0, Math.floor((Date.now() - Date.parse(made)) / 60_000));
  const [length, unit] = minutes < 120 ? [1, "minute"] : minutes < 2880 ? [60, "hour"] : [1440, "day"];
  const age = minutes ? `${counted(Math.floor(minutes / length), unit)} ago` : "just now";
  section("made").textContent = `Made ${utc(new Date(made))}, ${age}`;
}

function showNamespaces(report, showOnly) {
  const byNamespace = Map.groupBy(report.workloads, ({ namespace }) => namespace);
  function row(namespace) {
    const { name, state, command } = namespace;
    const workloads = byNamespace.get(name) ?? [];
    const count = (tag) => workloads.filter((each) => (tag === "at risk" ? each.isAtRisk : each.tags.includes(tag))).length;
    const problems = ["denied", "unjudged", "denied if enforced", "at risk", "unmeasured", "withheld", "healed"]
      .filter(count)
      .map((tag) => `${numbers.format(count(tag))} ${tag}`);
    const all = counted(workloads.length, "workload");
    const [step, ...details] = nextStep(namespace, count, report);
    const show = element("button.link", `Show its ${all}`);
    show.addEventListener("click", () => showOnly(name));
    const summary = element(
      "summary.namespace",
      element("b", name),
      element("span", badge(state)),
      element("small", all, problems.length > 0 && `: ${problems.join(", ")}`),
      element("span", step),
    );
    return expandable(summary, () => [
      ...details.map((detail) => detail && element("p", detail)),
      command && copyable(command, `the command that enforces ${name}`),
      workloads.length > 0 && element("p", show),
    ]);
  }
  const text = ({ name, state }) => `${name} ${state}`;
  new List(section("namespaces"), report.namespaces, { noun: "namespace", pageSize: 6, row, text, key: ({ name }) => name });
}

function showTotals({ totals, totalsCaption }) {
  const total = (load) => element(
    "div.total",
    element("p", element("b", load.resource), element("small", ` of ${load.whole ?? "an unknown total"}`)),
    stageBars(load),
    load.live && element("small", `${load.live} under the live policy`),
  );
  section("totals").append(...totals.map(total), element("p.faint", `${totalsCaption}.`));
}

function showQuotas({ quotas }) {
  const row = (quota) => element(
    "li.node",
    element("span.name", element("b", quota.namespace), element("small", `${quota.name} allows ${quota.whole} of ${quota.resource}`)),
    element("span.badges", quota.isOver.includes(true) && badge("too small")),
    stageBars(quota),
  );
  const text = ({ namespace, name, resource }) => `${namespace}/${name} ${resource}`;
  const fullest = ({ percents, isOver }) => Math.max(...percents, isOver.includes(true) ? 101 : 0);
  const sorted = quotas.toSorted((a, b) => fullest(b) - fullest(a));
  new List(section("quotas"), sorted, { noun: "quota limit", prefix: "quota-", pageSize: 10, row, text, key: text });
  section("quotas").hidden = document.querySelector("[href='#quotas']").hidden = quotas.length === 0;
}

function showNodes({ nodes }) {
  const row = ({ name, isOverfull, loads }) => element(
    "li.node",
    element("b", name),
    element("span.badges", isOverfull && badge("overfull")),
    loads.map(requestsBar),
  );
  const text = ({ name, isOverfull }) => (isOverfull ? `${name} overfull` : name);
  if (nodes.length > 0) {
    new List(section("nodes"), nodes, { noun: "node", pageSize: 10, row, text, key: text });
  } else {
    for (const control of section("nodes").querySelectorAll("input, button")) control.hidden = true;
    section("nodes").querySelector("footer p").textContent = "The nodes were not read.";
  }
}

/** A link to a section must not replace the view that the address holds. */
function followSectionLinks() {
  for (const link of document.querySelectorAll("nav a")) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      const target = Object.assign(section(link.hash.slice(1)), { tabIndex: -1 });
      target.focus({ preventScroll: true });
      target.scrollIntoView();
    });
  }
}

/** Whoever is sent a view of the workloads should land on it. */
function scrollToView() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const isNarrowed = ["namespace", "filter", "search"].some((name) => parameters.has(name));
  (document.querySelector("#workloads [open]") ?? (isNarrowed ? section("workloads") : null))?.scrollIntoView();
}

function showExceptions({ exceptions }) {
  const row = ([state, text]) => element("li.exception", element("span", badge(state)), element("span", text));
  section("exceptions").querySelector("ul").append(...exceptions.map(row));
  section("exceptions").hidden = exceptions.length === 0;
}

const shortages = shortagesOf(report);
showSummary(report, shortages);
showAge(report);
setInterval(() => showAge(report), 60_000);
showNamespaces(report, showWorkloads(report, shortages));
showTotals(report);
showQuotas(report);
showNodes(report);
showExceptions(report);
followSectionLinks();
address.restore();
addEventListener("popstate", () => address.restore());
document.querySelector("main").hidden = false;
scrollToView();
