from webhook.kube.meta import OwnerReference
from webhook.kube.owners import WorkloadRef
from webhook.usage.history import History
from webhook.usage.model import WorkloadUsage
from webhook.usage.sources import ContainerReading, PodReading


def test_a_failed_pod_does_not_hide_that_no_use_was_recorded():
    history = History({WorkloadRef("shop", "Job", "load", "batch"): (WorkloadUsage(), ())}, {})
    failed = PodReading("shop", "load-x", {"app": ContainerReading(memory=0, has_failed=True)})
    failed.workloads += (OwnerReference("batch/v1", "Job", "load"),)

    history.add([failed])

    assert "scrapes cAdvisor" in "".join(history.notes("Prometheus"))
