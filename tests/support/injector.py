"""A real mutating webhook that changes jobs' pods, as a service mesh or a secret agent does."""

import base64
import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.waiting import wait_for
from tests.support.windlass import PODS
from windlass.sandbox import deploy

LABEL = "example.org/inject"


def sidecar(cpu="10m", memory="16Mi"):
    amounts = {"cpu": cpu, "memory": memory}
    command = ["sh", "-c", "trap 'exit 0' TERM; while :; do sleep 1 & wait; done"]
    return {"name": "proxy", "image": deploy.IMAGE, "command": command, "resources": {"requests": amounts}}


def wanting(patch):
    """The template of a job whose pods get the patch of that name."""
    return {"labels": {LABEL: patch}}


@contextmanager
def injecting(windlass, **patches):
    """Each patch is a list of (path, value) to add to a pod."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = review.pop("request")
            additions = patches.get(request["object"]["metadata"]["labels"][LABEL], [("/metadata/labels/seen", "yes")])
            steps = json.dumps([{"op": "add", "path": path, "value": value} for path, value in additions])
            patch = {"patchType": "JSONPatch", "patch": base64.b64encode(steps.encode()).decode()}
            body = json.dumps(review | {"response": {"uid": request["uid"], "allowed": True, **patch}}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    sandbox = windlass.sandbox
    certificates = sandbox.serving_certificate("injector", [sandbox.host_address])
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificates / "tls.crt", certificates / "tls.key")
    with ThreadingHTTPServer((sandbox.host_address, 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            _register(windlass, f"https://{sandbox.host_address}:{server.server_port}")
            yield
        finally:
            server.shutdown()


def _register(windlass, url):
    bundle = base64.b64encode(windlass.sandbox.authority_certificate.read_bytes()).decode()
    webhook = {
        "name": "inject.example.org",
        "clientConfig": {"url": url, "caBundle": bundle},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"]}],
        "objectSelector": {"matchExpressions": [{"key": LABEL, "operator": "Exists"}]},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    windlass.create("MutatingWebhookConfiguration", "injector", webhooks=[webhook])
    probe = {"metadata": {"name": "probe", "labels": {LABEL: "probe"}}, "spec": {"containers": [sidecar()]}}
    wait_for(lambda: "seen" in windlass.admin.create(f"{PODS}?dryRun=All", probe)["metadata"]["labels"], "the webhook")
