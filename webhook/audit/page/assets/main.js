const report = JSON.parse(document.getElementById("report").textContent);
const section = (id) => document.getElementById(id);

function showSummary({ headline, tone, summary, notes, scope }) {
  section("summary").classList.add(tone);
  section("summary").append(element("h2.headline", headline), ...summary.map((line) => element("p", line)));
  section("notes").querySelector("ul").append(...notes.map((note) => element("li", note)));
  section("notes").hidden = notes.length === 0;
  section("scope").append(...scope.map((line) => element("p", line)));
}

/** A page stays open, or is served long after it was made, so its age is kept current. */
function showAge({ made }) {
  const minutes = Math.max(0, Math.floor((Date.now() - Date.parse(made)) / 60_000));
  const [length, unit] = minutes < 120 ? [1, "minute"] : minutes < 2880 ? [60, "hour"] : [1440, "day"];
  const age = minutes ? `${counted(Math.floor(minutes / length), unit)} ago` : "just now";
  section("made").textContent = `Made ${made.slice(0, 16).replace("T", " ")} UTC, ${age}`;
}

function showNamespaces({ namespaces }, showOnly) {
  function row({ name, state, counts, step, detail, command, workloads }) {
    const show = element("button.link", `Show its ${counted(workloads, "workload")}`);
    show.addEventListener("click", () => showOnly(name));
    const summary = element(
      "summary.namespace",
      element("b", name), element("span", badge(state)), element("small", counts), element("span", step),
    );
    return expandable(summary, () => [
      element("p", detail),
      command && copyable(command, `the command that enforces ${name}`),
      workloads > 0 && element("p", show),
    ]);
  }
  const text = ({ name, state }) => `${name} ${state}`;
  new List(section("namespaces"), namespaces, { noun: "namespace", pageSize: 6, row, text });
}

function showNodes({ totals, totalsCaption, nodes }) {
  const label = (load) => element("span.label", `${load.resource} `);
  const total = (load) => element(
    "div.total",
    requestsBar(load, label(load)),
    load.percents && element("small", `${load.now} now, ${load.after} after`),
    load.live && element("small", `; ${load.live} under the live policy`),
  );
  section("totals").append(...totals.map(total), element("p.faint", totalsCaption));

  const row = ({ name, isOverfull, loads }) => element(
    "li.node",
    element("b", name),
    element("span.badges", isOverfull && badge("overfull")),
    loads.map((load) => requestsBar(load, label(load))),
  );
  const text = ({ name, isOverfull }) => (isOverfull ? `${name} overfull` : name);
  const list = new List(section("nodes"), nodes, { noun: "node", pageSize: 10, row, text });
  if (nodes.length === 0) {
    list.search.hidden = true;
    list.status.textContent = "The nodes were not read.";
  }
}

function showExceptions({ exceptions }) {
  const row = ([state, text]) => element("li.exception", element("span", badge(state)), element("span", text));
  section("exceptions").querySelector("ul").append(...exceptions.map(row));
  section("exceptions").hidden = exceptions.length === 0;
}

showSummary(report);
showAge(report);
setInterval(() => showAge(report), 60_000);
showNamespaces(report, showWorkloads(report));
showNodes(report);
showExceptions(report);
document.querySelector("main").hidden = false;
