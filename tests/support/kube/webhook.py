"""A mutating admission webhook on loopback, for one test's namespace."""

import base64
import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from wireloom import Kind
from wireloom.local.servers import certificates

CONFIGURATION = Kind("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration")


@contextmanager
def mutating_webhook(api, folder, resources, patch_for, operations=("CREATE",)):
    """`patch_for(obj)` gives a JSON Patch. The server takes a moment to begin calling it."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = review.pop("request")
            patch = base64.b64encode(json.dumps(patch_for(request["object"])).encode()).decode()
            response = {"uid": request["uid"], "allowed": True, "patchType": "JSONPatch", "patch": patch}
            body = json.dumps(review | {"response": response}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    keys, tls = certificates.generate(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    (chain := folder / "webhook.pem").write_bytes(keys.serving_certificate + keys.serving_key)
    tls.load_cert_chain(chain)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hook = {
            "name": "rewrite.wireloom.test",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": api.namespace}},
            "rules": [
                {
                    "operations": list(operations),
                    "apiGroups": [""],
                    "apiVersions": ["v1"],
                    "resources": resources,
                }
            ],
            "clientConfig": {
                "url": f"https://127.0.0.1:{server.server_port}",
                "caBundle": base64.b64encode(keys.authority).decode(),
            },
        }
        api.create(CONFIGURATION, api.namespace, webhooks=[hook])
        try:
            yield
        finally:
            api.delete(CONFIGURATION, api.namespace)
            server.shutdown()
