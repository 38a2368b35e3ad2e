from collections.abc import Iterator

from webhook.engine.defaults import limit_for_heap
from webhook.engine.findings import Violation
from webhook.engine.rules.rule import ResourceValues, Rule, RuleInput
from webhook.kube.resources import MEMORY
from webhook.kube.totals import binding_limit


def check(pod: RuleInput) -> Iterator[Violation]:
    for index, container in enumerate(pod.resources.containers):
        heap = container.heap
        limit = heap and binding_limit(pod.resources, container, MEMORY)
        if heap and limit and limit < heap.size * 1000:
            problem = f"limit {limit} is below the heap that {heap.flag} allows"
            remedy = f"raise it to {limit_for_heap(heap)}, or lower the heap"
            values = ResourceValues(index, container, MEMORY)
            yield values.violation("heap", "limit", problem, remedy, 0, "advice")


RULE = Rule(
    "heap",
    check,
    broken_when="A memory limit is below the heap that `-Xmx`, `--max-old-space-size`, "
    "`--maxmemory` or a literal `GOMEMLIMIT` declares, in the command, the arguments or the "
    "environment. It only warns.",
    why="The runtime lets its heap grow to the declared size before it collects in earnest, so "
    "the container is killed when it reaches the limit.",
    broken="""\
containers:
  - name: app
    env: [{name: JAVA_TOOL_OPTIONS, value: -Xmx2g}]
    resources:
      limits: {memory: 1Gi}
""",
    corrected="""\
containers:
  - name: app
    env: [{name: JAVA_TOOL_OPTIONS, value: -Xmx2g}]
    resources:
      limits: {memory: 3Gi}
""",
)
