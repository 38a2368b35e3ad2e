"""The client and the watch, against an API server that forgets its history within seconds."""

import threading

import pytest
from prometheus_client import REGISTRY

from tests.support.apiserver import ApiServer, eventually, free_ports
from webhook.cluster import watch
from webhook.cluster.client import Client
from webhook.cluster.objects import NAMESPACES
from webhook.errors import ClusterError
from webhook.kube.meta import KubeObject


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    flags = ["--watch-cache=false", "--etcd-compaction-interval=2s"]
    with ApiServer(tmp_path_factory.mktemp("apiserver"), flags) as server:
        yield server


def failure(*arguments):
    with pytest.raises(ClusterError) as caught:
        Client(*map(str, arguments)).get(NAMESPACES, dict)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_each_failure_is_one_line_that_names_it(api, tmp_path):
    other = tmp_path / "other"
    assert "there is no kubeconfig at" in failure(other)
    other.write_text("clusters: [\n")
    assert "cannot use the kubeconfig" in failure(other)
    api.write_kubeconfig(other, {"a": {"token": "wrong"}})
    assert "does not accept these credentials" in failure(other)
    api.write_kubeconfig(other, {"a": {}}, f"https://127.0.0.1:{free_ports(1)[0]}")
    assert failure(other).endswith("Connection refused")
    assert failure(api.kubeconfig, "admn").endswith('no context "admn"; did you mean "admin"?')
    assert failure(api.kubeconfig, "developer").startswith("permission refused: namespaces")


def test_pages_make_up_the_list(api):
    client = Client(str(api.kubeconfig))
    (whole,) = client.pages(NAMESPACES, KubeObject)

    pages = list(client.pages(NAMESPACES, KubeObject, limit=1))

    assert [page.items for page in pages] == [[item] for item in whole.items]


def test_an_expired_watch_lists_again(api, monkeypatch, caplog):
    monkeypatch.setattr(watch, "WATCH_SECONDS", 2)
    path = f"{NAMESPACES}/{api.make_namespace()}/configmaps"
    watched = watch.ObjectWatch(
        Client(str(api.kubeconfig)), "test", f"{path}/a", KubeObject, lambda: None
    )
    stop = threading.Event()
    thread = threading.Thread(target=watched.run, args=[stop])

    def has_expired():
        api.make_namespace()
        labels = {"part": "watch-test", "cause": "expired"}
        return REGISTRY.get_sample_value("plimsoll_faults_total", labels)

    thread.start()
    try:
        eventually(has_expired, interval=0.5)
        api.http.post(path, json={"metadata": {"name": "a"}}).raise_for_status()
        eventually(lambda: watched.value)
        api.http.delete(f"{path}/a")
        eventually(lambda: watched.value is None)
    finally:
        stop.set()
        thread.join()
    assert "expired" in [getattr(record, "cause", None) for record in caplog.records]
