"""A web map server on the loopback address, with XYZ tiles and WMS of one grey picture."""

import io
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, urlsplit

import numpy as np
from matplotlib.image import imsave
from scipy import ndimage

HALF_WORLD = 20037508.342789244
ZOOM = 16
PIXEL = 2 * HALF_WORLD / 256 / 2**ZOOM
CORNER = np.array([1_000_000.0, 6_000_000.0])  # the picture's top left, in EPSG:3857
_USED_PORTS = set()

_CAPABILITIES = """<?xml version="1.0"?>
<WMT_MS_Capabilities version="1.1.1" xmlns:xlink="http://www.w3.org/1999/xlink">
<Service><Name>OGC:WMS</Name><Title>Test</Title></Service>
<Capability><Request><GetMap><Format>image/png</Format><DCPType><HTTP><Get>
<OnlineResource xlink:href="{url}/wms?"/></Get></HTTP></DCPType></GetMap></Request>
<Layer><Name>land</Name><Title>Land</Title><SRS>EPSG:3857</SRS>
<BoundingBox SRS="EPSG:3857" minx="{0}" miny="{1}" maxx="{2}" maxy="{3}"/></Layer>
</Capability></WMT_MS_Capabilities>"""


class MapServer(ThreadingHTTPServer):
    def __init__(self, values):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.values, self.requests, self.status = values, [], lambda path: 200
        self.url = f"http://127.0.0.1:{self.server_port}"

    def xyz(self, deepest=19):
        return f"type=xyz&url={quote(self.url + '/{z}/{x}/{y}.png', ':/')}&zmin=0&zmax={deepest}"

    def wms(self):
        return f"crs=EPSG:3857&format=image/png&layers=land&styles&url={self.url}/wms"

    def capabilities(self):
        right, bottom = CORNER + PIXEL * np.array(self.values.shape[::-1]) * [1, -1]
        return _CAPABILITIES.format(CORNER[0], bottom, right, CORNER[1], url=self.url).encode()

    def picture(self, left, bottom, right, top, width, height):
        x = left + (np.arange(width) + 0.5) * (right - left) / width
        y = top - (np.arange(height) + 0.5) * (top - bottom) / height
        at = np.meshgrid(
            (CORNER[1] - y) / PIXEL - 0.5, (x - CORNER[0]) / PIXEL - 0.5, indexing="ij"
        )
        grey = ndimage.map_coordinates(self.values, at, order=1, cval=128).astype(np.uint8)
        imsave(png := io.BytesIO(), np.dstack([grey] * 3), format="png")
        return png.getvalue()


class _Handler(BaseHTTPRequestHandler):
    def handle(self):
        with suppress(ConnectionError):  # a client that is cancelled hangs up
            super().handle()

    def do_GET(self):
        server, address = self.server, urlsplit(self.path)
        query = {key.upper(): value for key, value in parse_qsl(address.query)}
        if query.get("REQUEST") == "GetCapabilities":
            return self._send("application/vnd.ogc.wms_xml", server.capabilities())
        server.requests.append(self.path)
        if (status := server.status(self.path)) != 200:
            return self.send_error(status)
        if query:
            box = [*map(float, query["BBOX"].split(",")), int(query["WIDTH"]), int(query["HEIGHT"])]
        else:
            zoom, column, row = map(int, address.path[1:-4].split("/"))
            side = 2 * HALF_WORLD / 2**zoom
            left, top = column * side - HALF_WORLD, HALF_WORLD - row * side
            box = [left, top - side, left + side, top, 256, 256]
        return self._send("image/png", server.picture(*box))

    def _send(self, kind, body):
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(values):
    # QGIS keeps tiles by their address, and would give this server an earlier one's.
    while (server := MapServer(values)).server_port in _USED_PORTS:
        server.server_close()
    _USED_PORTS.add(server.server_port)
    with server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
