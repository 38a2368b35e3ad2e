"""A made-up cluster as the audit pod needs it: with writes, single namespaces and a watch."""

import gzip
import queue
import re
import time
from collections import Counter
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from itertools import groupby
from urllib.parse import parse_qs, urlsplit

import msgspec
from msgspec.json import decode, encode

from tests.bench.cluster import Cluster
from tests.capacity import clusters
from tests.continuous.pods import ago, oom_killed
from tests.support.objects import container
from webhook.cluster.sizes import PREFIX, NamespaceStore
from webhook.kube.config_map import ConfigMap

_STORES = "/api/v1/namespaces/guard/configmaps"
_REPORTS = "/apis/openreports.io/v1alpha1/reports"
_KILLED_AT = 1 << 30


class EnforcedCluster(Cluster):
    REPLICAS = (*Cluster.REPLICAS[:-1], 35)

    def __init__(self, pods):
        super().__init__(pods)
        self.installation = clusters.installation()
        self.installation.append({"metadata": {"name": "plimsoll-audit", "uid": "role"}})
        self.requests = Counter()
        self.stores, self.reports = {}, {}
        self.unanswered = {}
        """By namespace, the workload whose pod was killed, and when."""
        self.seconds_to_answer = []
        """From each kill to the write of a doubled size."""
        self._single = {}
        self._changed_pods = queue.SimpleQueue()
        bare = (w for w in self.workloads if w[2] and not w[3]["containers"][0].get("resources"))
        self._victims = iter({namespace: name for namespace, name, *_ in bare}.items())

    def lists(self):
        lists = super().lists()
        path = "/apis/apps/v1/deployments"
        lists[path] = map(_with_own_uid, lists[path])
        return {path: self._keep_parts(path, items) for path, items in lists.items()}

    def _keep_parts(self, path, items):
        """Passes the items on, and keeps what a request for one namespace or node would get."""
        root, _, resource = path.rpartition("/")
        for namespace, group in groupby(items, lambda each: each["metadata"].get("namespace")):
            own = list(group)
            if namespace:
                parts = {
                    f"{root}/namespaces/{namespace}/{resource}": {"metadata": {}, "items": own}
                }
            else:
                parts = {f"{path}/{each['metadata']['name']}": each for each in own}
            self._single |= {at: gzip.compress(encode(each), 1) for at, each in parts.items()}
            yield from own

    def kill_a_pod(self):
        """One that we gave its limit, and that is gone by the time it is looked for."""
        namespace, name = next(self._victims)
        meta = clusters.owned_by("ReplicaSet", f"{name}-c") | {
            "uid": name,
            "resourceVersion": "2",
            "annotations": {
                "plimsoll.dev/patched": f"{name}: requests.memory=1Gi, limits.memory=1Gi"
            },
        }
        status = oom_killed(ago(0), "state")
        status["containerStatuses"][0]["name"] = name
        app = container(name, memory="1Gi/1Gi")
        pod = clusters.running(
            f"{name}-c-killed", app, on="node-0000", namespace=namespace, meta=meta, status=status
        )
        self.unanswered[namespace] = name, time.monotonic()
        self._changed_pods.put(encode({"type": "MODIFIED", "object": pod}) + b"\n")

    def stored(self):
        return [NamespaceStore.read(decode(each, type=ConfigMap)) for each in self.stores.values()]

    def _write_store(self, body):
        """Returns None on a conflict."""
        value = decode(body)
        metadata = value["metadata"]
        known = self.stores.get(metadata["name"])
        version = known and decode(known)["metadata"]["resourceVersion"]
        if metadata.get("resourceVersion") != version:
            return None
        metadata |= {"namespace": "guard", "resourceVersion": str(int(version or 0) + 1)}
        self.stores[metadata["name"]] = body = encode(value)
        if kill := self.unanswered.get(namespace := metadata["name"].removeprefix(PREFIX)):
            entries = NamespaceStore.read(decode(body, type=ConfigMap)).workloads.values()
            limits = (limit for each in entries if each.name == kill[0] for limit in each.limits)
            if any(each.size == 2 * _KILLED_AT for each in limits):
                self.seconds_to_answer.append(time.monotonic() - kill[1])
                del self.unanswered[namespace]
        return body

    def handler(self):
        cluster = self

        class Handler(BaseHTTPRequestHandler):
            def parse_request(self):
                """Sends to the methods below what `served` does not serve."""
                if not super().parse_request():
                    return False
                path = urlsplit(self.path).path
                if "watch=true" in self.path:
                    self.command = "WATCH"
                elif self.command == "GET":
                    cluster.requests["Reads"] += 1
                    if path in (_STORES, _REPORTS):
                        self.command = "WRITTEN"
                    elif path in cluster._single:
                        self.command = "SINGLE"
                return True

            def do_WATCH(self):
                self.send_response(200)
                self.send_header("Transfer-Encoding", "chunked")
                self.end_headers()
                is_of_pods = self.path.startswith("/api/v1/pods")
                events = cluster._changed_pods if is_of_pods else queue.SimpleQueue()
                with suppress(ConnectionError):  # The audit may have been stopped meanwhile.
                    with suppress(queue.Empty):
                        while event := events.get(timeout=10):
                            self.wfile.write(b"%x\r\n%b\r\n" % (len(event), event))
                    self.wfile.write(b"0\r\n\r\n")

            def do_SINGLE(self):
                self._respond(gzip.decompress(cluster._single[urlsplit(self.path).path]))

            def do_WRITTEN(self):
                url = urlsplit(self.path)
                query = {key: value for key, (value,) in parse_qs(url.query).items()}
                kept = cluster.stores if url.path == _STORES else cluster.reports
                one = re.fullmatch("metadata.name=(.*)", query.get("fieldSelector", ""))
                found = [v for k, v in kept.copy().items() if not one or k == one[1]]
                start = int(query.get("continue", 0))
                end = start + int(query["limit"])
                metadata = {"continue": str(end) if end < len(found) else ""}
                items = list(map(msgspec.Raw, found[start:end]))
                self._respond(encode({"metadata": metadata, "items": items}))

            def do_PUT(self):
                cluster.requests["Store writes"] += 1
                stored = cluster._write_store(self._body())
                self._respond(stored or b"{}", 200 if stored else 409)

            def do_POST(self):
                assert urlsplit(self.path).path == _STORES
                self.do_PUT()

            def do_PATCH(self):
                body = self._body()
                if "/reports/" in self.path:
                    cluster.requests["Report writes"] += 1
                    cluster.reports[self.path] = body
                elif "/events/" in self.path:
                    cluster.requests["Event writes"] += 1
                self._respond(b"{}")

            def _body(self):
                return self.rfile.read(int(self.headers["Content-Length"]))

            def _respond(self, body, status=200):
                self.send_response(status)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

        return Handler


def _with_own_uid(value):
    value["metadata"]["uid"] = value["metadata"]["name"].zfill(36)
    return value
