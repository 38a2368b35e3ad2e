import os

import pytest

from tests.check.running import BARE, FOLDERS, GOOD, ROOT, UNEQUAL, check
from webhook.check import files, report
from webhook.check.parallel import spread

PARENT = os.getpid()
QUOTA = """\
apiVersion: v1
kind: ResourceQuota
metadata: {name: memory}
spec: {hard: {limits.memory: 70Gi}}
"""
AUTOSCALER = """\
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: api}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: api}
  metrics:
    - type: Resource
      resource: {name: memory, target: {type: Utilization, averageUtilization: 80}}
"""
OPERATED = """\
apiVersion: example.com/v1
kind: Database
metadata: {name: db}
spec: {resources: {requests: {memory: 1Gi}, limits: {memory: 2Gi}}}
"""
DOCUMENTS = [
    *[GOOD, UNEQUAL, BARE, QUOTA, AUTOSCALER, OPERATED, "", "a: [\n"],
    f"# Source: shop/templates/api.yaml\n{UNEQUAL}",
    GOOD.replace("1Gi", "1GB"),
    GOOD.replace("limits", "limts"),
    GOOD.replace("name: api", "name: api\n  namespace: Not_Valid"),
]


@pytest.mark.parametrize("cores", [1, 2, 3])
def test_results_come_in_order_from_each_process(cores):
    done = [(n, *found) for n, found in spread(lambda n: [-n, os.getpid()], range(100), cores, 7)]

    assert [each[:2] for each in done] == [(n, -n) for n in range(100)]
    assert len({each[2] for each in done}) == cores


class Unreadable:
    def __reduce__(self):
        return int, ("no number",)


@pytest.mark.parametrize(
    "fail",
    [lambda: os._exit(1), lambda: 1 / 0, lambda: lambda: None, Unreadable],
    ids=["dies", "raises", "cannot-be-sent", "cannot-be-read"],
)
def test_what_a_worker_fails_at_is_done_here(fail):
    def work(number):
        yield fail() if number == 35 and os.getpid() != PARENT else number

    assert [found for _, [found] in spread(work, range(100), 2, 10)] == list(range(100))


def test_the_work_is_done_where_no_process_can_be_started(monkeypatch):
    def refuse():
        raise BlockingIOError

    monkeypatch.setattr(os, "fork", refuse)

    assert [found for _, [found] in spread(lambda n: [n], range(9), 3, 2)] == list(range(9))


def test_stopping_early_ends_the_workers():
    done = spread(lambda _: [os.getpid()], range(10**12), 2, 1)
    _, (_, [worker]) = next(done), next(done)

    done.close()

    with pytest.raises(ProcessLookupError):
        os.kill(worker, 0)


@pytest.mark.parametrize(
    "options",
    [[], ["--strict"], ["--format=json"], ["--format=sarif", *FOLDERS, ROOT / "tests/reviews"]],
)
def test_the_output_is_the_same_on_any_number_of_cores(options, tmp_path, monkeypatch):
    text = "---\n".join(DOCUMENTS * 30)
    (tmp_path / "all.yaml").write_text(text, "utf-16")
    (tmp_path / "broken.yaml").write_text(f"{GOOD}---\n[\n---\n" * 120)
    for index, document in enumerate(DOCUMENTS * 5):
        (tmp_path / f"{index}.yaml").write_text(document)
    monkeypatch.setattr(files, "_PARALLEL_BYTES", 0)
    monkeypatch.setattr(files, "_BATCH_BYTES", 1000)
    monkeypatch.setattr(report, "MIN_ITEMS", 0)

    def output(cores):
        monkeypatch.setattr(files, "usable_cores", lambda: cores)
        done = check(tmp_path, "-", *options, input=text)
        return done.exit_code, done.output

    alone = output(1)
    assert "too many errors" in alone[1]
    assert "ResourceQuota" in alone[1]
    assert output(3) == alone
