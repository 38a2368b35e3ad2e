const RESOURCES = ["memory", "cpu", "storage"];

function workloadRow(workload, shortages) {
  const { kind, namespace, name, pods } = workload;
  const summary = element(
    "summary.workload",
    element("span.name", element("b", name), element("small", `${kind} in ${namespace}, ${counted(pods, "pod")}`)),
    element("span.badges", workload.tags.map(badge)),
    RESOURCES.map((resource) => tightest(workload, resource)),
  );
  return expandable(summary, () => [
    element("div", messages(workload.messages, REMEDIES), sizesTable(workload)),
    recommendation(workload, shortages),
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

/** The remedy follows the last message of its kind. */
function messages(list, remedies = {}) {
  const item = ([word, text], index) => element(
    `li.${toneOf(word)}`,
    element("code", word), " ", text,
    remedies[word] && list.findLastIndex(([each]) => each === word) === index && element("p.faint", remedies[word][0]),
  );
  return list.length > 0 && element("ul.messages", list.map(item));
}

function sizesTable({ sizes }) {
  const titles = ["", "peak", "request", "limit", "use", "source"];
  const row = (size) => element(
    `tr.${toneOfSize(size)}`,
    Object.assign(element("th", element("b", size.resource), ` ${size.subject}`), { scope: "row" }),
    element("td", size.peak ?? element("em", "unmeasured")),
    element("td", size.request ?? "none"),
    element("td", size.limit ?? "none"),
    element("td.drawn", useBar(size)),
    element(
      "td",
      size.origin && element("p", `Limit: ${size.origin}`),
      element("p.faint", `Peak: ${size.basis}`, size.isShort && `; needs ${size.need}`),
    ),
  );
  return sizes.length > 0 && element(
    "div.sizes",
    element(
      "table",
      element("caption", "Sizes of its next pod"),
      element("thead", element("tr", titles.map((title) => element(title ? "th" : "td", title)))),
      element("tbody", sizes.map(row)),
    ),
    element("p.faint", "With history, the peak of cpu is its 95th percentile."),
  );
}

function recommendation({ namespace, name, yaml, advice, lacksRoom }, shortages) {
  const own = shortages.filter((each) => !each.namespace || each.namespace === namespace);
  const problems = own.map(({ text }) => [lacksRoom ? "problem" : "note", text]);
  if (lacksRoom && own.length === 0) problems.push(["problem", "A quota would refuse these sizes; `plimsoll recommend` says why."]);
  return element(
    "div.recommendation",
    element("h3", "Recommended sizes", yaml && element("small", " for its pod spec")),
    yaml && messages(problems),
    yaml && copyable(yaml, `the recommended sizes of ${name}`),
    messages(advice),
  );
}

function searchText({ kind, namespace, name, tags, sizes, messages }) {
  const names = [`${kind}/${name}`, `${namespace}/${name}`, ...sizes.map((size) => size.subject)];
  return [...names, ...tags, ...messages.flat()].join(" ");
}

function namespaceFilter(select, names, choose) {
  select.append(...names.toSorted().map((name) => new Option(name, name)));
  select.addEventListener("change", () => choose(filter, select.value));
  const filter = {
    name: "namespace",
    passes: (workload) => workload.namespace === filter.value,
    describe: () => `The namespace "${filter.value}"`,
    draw: () => (select.value = filter.value),
  };
  return filter;
}

function tagFilter(group, tags, choose) {
  const buttons = new Map(["", ...tags].map((tag) => [tag, element(`button.${toneOf(tag)}`)]));
  buttons.forEach((button, tag) => button.addEventListener("click", () => choose(filter, tag)));
  group.append(...buttons.values());
  const filter = {
    name: "filter",
    passes: (workload) => workload.tags.includes(filter.value),
    describe: () => `The filter "${filter.value}"`,
    draw: (workloads) => buttons.forEach((button, tag) => {
      const count = workloads.filter((workload) => !tag || workload.tags.includes(tag)).length;
      button.replaceChildren(`${tag || "all"} `, element("b", numbers.format(count)));
      button.ariaPressed = tag === filter.value;
    }),
  };
  return filter;
}

/** Returns a function that shows only the workloads of one namespace. */
function showWorkloads({ workloads, namespaces, tags }, shortages) {
  const section = document.getElementById("workloads");
  const select = section.querySelector("select");
  const choose = (filter, value) => list.set(filter, value);
  const used = tags.filter((tag) => workloads.some((workload) => workload.tags.includes(tag)));
  const byNamespace = namespaceFilter(select, namespaces.map(({ name }) => name), choose);
  const byTag = tagFilter(section.querySelector(".filters"), used, choose);
  const list = new List(section, workloads, {
    noun: "workload",
    pageSize: 25,
    row: (workload) => workloadRow(workload, shortages),
    text: searchText,
    key: ({ namespace, kind, name }) => `${namespace}/${kind}/${name}`,
    prefix: "",
    filters: [byNamespace, byTag],
  });

  document.addEventListener("keydown", (event) => {
    if (event.key === "/" && !event.target.matches("input, select")) {
      event.preventDefault();
      list.search.focus();
    }
  });
  return (namespace) => {
    list.search.value = byTag.value = "";
    list.set(byNamespace, namespace);
    select.focus({ preventScroll: true });
    section.scrollIntoView();
  };
}
