const RESOURCES = ["memory", "cpu", "storage"];

function workloadRow(workload) {
  const { kind, namespace, name, pods } = workload;
  const summary = element(
    "summary.workload",
    element("span.name", element("b", name), element("small", `${kind} in ${namespace}, ${counted(pods, "pod")}`)),
    element("span.badges", workload.tags.map(badge)),
    RESOURCES.map((resource) => tightest(workload, resource)),
  );
  return expandable(summary, () => [
    element("div", messages(workload.messages), sizesTable(workload)),
    recommendation(workload),
  ]);
}

/** Of a workload's containers and volumes, the one that is nearest to its limit. */
function tightest(workload, resource) {
  const sizes = workload.sizes.filter((size) => size.resource === resource);
  const share = ({ lengths: [use, , limit] }) => (use === null ? -1 : limit ? use / limit : 0);
  const [size] = sizes.toSorted((a, b) => b.isShort - a.isShort || share(b) - share(a));
  const label = element("span.resource", `${resource} `);
  if (!size) return element("span.gauge", element("span", label, element("small", "unmeasured")));
  const against = size.limit ? `${size.peak ? " of" : ", limit"} ${size.limit}` : ", no limit";
  const isPartial = size.peak && !sizes.every((each) => each.isComplete);
  const remark = [
    size.isShort && `, needs ${size.need}`,
    isNearLimit(size) && ", tight",
    isPartial && ", partly read",
  ].find((each) => each);
  const use = size.peak ? element("b", size.peak) : element("em", "unmeasured");
  const words = element("span", label, use, element("small", against), remark);
  return element(`span.gauge.${toneOfSize(size)}`, words, useBar(size));
}

function messages(list) {
  const item = ([word, text]) => element(`li.${toneOf(word)}`, element("code", word), " ", text);
  return list.length > 0 && element("ul.messages", list.map(item));
}

function sizesTable({ sizes }) {
  const titles = ["", "peak", "request", "limit", "use", "basis"];
  const row = (size) => element(
    `tr.${toneOfSize(size)}`,
    Object.assign(element("th", element("b", size.resource), ` ${size.subject}`), { scope: "row" }),
    element("td", size.peak ?? element("em", "unmeasured")),
    element("td", size.request ?? "none"),
    element("td", size.limit ?? "none", size.isOurs && "*"),
    element("td.drawn", useBar(size)),
    element("td.faint", size.basis, size.isShort && `; needs ${size.need}`),
  );
  return sizes.length > 0 && element(
    "div.sizes",
    element(
      "table",
      element("caption", "Sizes of its next pod"),
      element("thead", element("tr", titles.map((title) => element(title ? "th" : "td", title)))),
      element("tbody", sizes.map(row)),
    ),
    element(
      "p.faint",
      sizes.some((size) => size.isOurs) && "* Plimsoll supplies this limit. ",
      "With history, the peak of cpu is its 95th percentile.",
    ),
  );
}

function recommendation({ name, yaml, advice }) {
  return element(
    "div.recommendation",
    element("h3", "Recommended sizes", yaml && element("small", " for its pod spec")),
    yaml && copyable(yaml, `the recommended sizes of ${name}`),
    messages(advice),
  );
}

function searchText({ kind, namespace, name, tags, sizes, messages }) {
  const names = [`${kind}/${name}`, `${namespace}/${name}`, ...sizes.map((size) => size.subject)];
  return [...names, ...tags, ...messages.flat()].join(" ");
}

/** Returns a function that shows only the workloads of one namespace. */
function showWorkloads({ workloads, namespaces, tags }) {
  const section = document.getElementById("workloads");
  const list = new List(section, workloads, { noun: "workload", pageSize: 25, row: workloadRow, text: searchText });
  const select = section.querySelector("select");
  select.append(...namespaces.map(({ name }) => name).sort().map((name) => new Option(name, name)));

  let chosen = "all";
  const inNamespace = (workload) => !select.value || workload.namespace === select.value;
  const has = (workload, tag) => tag === "all" || workload.tags.includes(tag);
  list.filter = (workload) => inNamespace(workload) && has(workload, chosen);
  const used = ["all", ...tags.filter((tag) => workloads.some((workload) => has(workload, tag)))];
  const buttons = used.map((tag) => element(`button.${toneOf(tag)}`));
  section.querySelector(".filters").append(...buttons);

  function choose(tag) {
    chosen = tag;
    const candidates = workloads.filter(inNamespace);
    used.forEach((each, index) => {
      const count = candidates.filter((workload) => has(workload, each)).length;
      buttons[index].replaceChildren(`${each} `, element("b", numbers.format(count)));
      buttons[index].ariaPressed = each === chosen;
    });
    list.update();
  }
  buttons.forEach((button, index) => button.addEventListener("click", () => choose(used[index])));
  select.addEventListener("change", () => choose(chosen));
  choose("all");

  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && !event.target.matches("input, select")) {
      event.preventDefault();
      list.search.focus();
    }
  });
  return (namespace) => {
    select.value = namespace;
    list.search.value = "";
    choose("all");
    select.focus({ preventScroll: true });
    section.scrollIntoView();
  };
}
