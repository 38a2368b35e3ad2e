"""Registering webhooks by URL with a test's API server."""

import json
import ssl
from base64 import b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from tests.support.served import write_pair
from webhook.kube.workloads import BUILT_IN

CONFIGURATIONS = "/apis/admissionregistration.k8s.io/v1/{}webhookconfigurations"


def register(api, kind, name, url, authority, *, labels, entries=None):
    """Send it everything about workloads in the namespaces with these labels.

    That is more than the chart sends, so that the server's own table of operations is on trial.
    `entries` gives other rules and conditions instead, by the name of each entry.
    """
    resources = [workload.resource for workload in BUILT_IN]
    resources += ["pods/resize", "pods/ephemeralcontainers", "rollouts"]
    rule = {"apiGroups": ["*"], "apiVersions": ["*"], "resources": resources}
    entry = {
        "name": f"{name}.plimsoll.dev",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 30,
        "clientConfig": {"url": url, "caBundle": b64encode(authority.certificate).decode()},
        "namespaceSelector": {"matchLabels": labels},
        "rules": [rule | {"operations": ["CREATE", "UPDATE"]}],
    }
    if kind == "mutating":
        entry["reinvocationPolicy"] = "IfNeeded"
    webhooks = [entry | {"name": key} | own for key, own in (entries or {}).items()]
    body = {"metadata": {"name": name}, "webhooks": webhooks or [entry]}
    api.http.post(CONFIGURATIONS.format(kind), json=body).raise_for_status()


def register_plimsoll(api, name, url, authority, *, labels):
    register(api, "mutating", name, f"{url}/mutate", authority, labels=labels)
    register(api, "validating", name, f"{url}/validate", authority, labels=labels)


@contextmanager
def other_mutator(directory, operations_for):
    """Someone else's webhook. Yields its URL and its CA."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["request"]
            patch = b64encode(json.dumps(operations_for(request["object"])).encode()).decode()
            response = {
                "uid": request["uid"],
                "allowed": True,
                "patchType": "JSONPatch",
                "patch": patch,
            }
            review = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(review | {"response": response}).encode())

        def log_message(self, *_):
            pass

    authority = write_pair(directory)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(directory / "tls.crt", directory / "tls.key")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"https://127.0.0.1:{server.server_port}", authority
        server.shutdown()
