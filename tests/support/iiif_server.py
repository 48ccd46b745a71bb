"""A IIIF image server on the loopback address, with an annotation on its one picture."""

import io
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from matplotlib.image import imsave

VALUES = np.repeat(np.array([[60, 200]], np.uint8), 300, axis=1).repeat(400, axis=0)
CORNERS = {
    (0, 0): (7.5, 47.6),
    (600, 0): (7.59, 47.6),
    (600, 400): (7.59, 47.56),
    (0, 400): (7.5, 47.56),
}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        self.server.answering.wait()
        image = {
            "id": f"{self.server.url}/iiif/3/scan",
            "type": "ImageService3",
            "width": 600,
            "height": 400,
        }
        if self.path == "/maps/1":
            features = [
                {"properties": {"resourceCoords": pixel}, "geometry": {"coordinates": place}}
                for pixel, place in CORNERS.items()
            ]
            content = json.dumps(
                {"target": {"source": image}, "body": {"features": features}}
            ).encode()
        elif self.path == "/iiif/3/scan/info.json":
            context = "http://iiif.io/api/image/3/context.json"
            tiles = {"width": 256, "height": 256, "scaleFactors": [1, 2, 4]}
            content = json.dumps({"@context": context, **image, "tiles": [tiles]}).encode()
        elif self.path.startswith("/iiif/3/scan/"):
            region, size = (list(map(int, part.split(","))) for part in self.path.split("/")[4:6])
            columns, rows = (
                start + np.arange(count) * span // count
                for start, span, count in zip(region, region[2:], size)
            )
            imsave(
                picture := io.BytesIO(), np.dstack([VALUES[rows][:, columns]] * 3), format="jpeg"
            )
            content = picture.getvalue()
        else:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.url, server.requests = f"http://127.0.0.1:{server.server_port}", []
        server.answering = threading.Event()  # clear it, and requests wait
        server.answering.set()
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.answering.set()
            server.shutdown()
