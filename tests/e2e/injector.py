"""A mutating webhook that adds a container to every pod, as a service mesh does. It runs in a pod."""

import base64
import json
import ssl
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Injector(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        image = request["object"]["spec"]["containers"][0]["image"]
        proxy = {"name": "proxy", "image": image, "command": ["sleep", "3600"]}
        patch = json.dumps([{"op": "add", "path": "/spec/containers/0", "value": proxy}])
        change = {"patchType": "JSONPatch", "patch": base64.b64encode(patch.encode()).decode()}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review | {"response": {"uid": request["uid"], "allowed": True, **change}}).encode())


if __name__ == "__main__":
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("/tls/tls.crt", "/tls/tls.key")
    server = ThreadingHTTPServer(("", 8443), Injector)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.serve_forever()
