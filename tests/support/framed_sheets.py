"""Scans of made-up map sheets whose neatline is known."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

FRAMES = "single", "thick", "double", "close", "triple", "chequered", "crossed", "tint"
FACES = "sparse", "busy", "tinted", "sea", "photo"


@dataclass(frozen=True)
class Sheet:
    """Lengths are in pixels of a sheet 1,000 wide, and grow with `width`."""

    frame: str = "double"  # one of FRAMES, or "none"
    face: str = "busy"
    width: int = 1000
    skew: float = 0.0  # degrees
    bow: float = 0.0  # the top's sag
    taper: float = 0.0  # the share by which the top is shorter than the bottom
    grid: float = 0.0  # its spacing
    grid_turn: float = 0.0  # degrees
    legend: bool = False  # a panel in the margin, and a box in the map's corner
    bed: float | None = None  # the scanner's brightness around the paper
    ink: float = 0.15
    noise: float = 0.015
    seed: int = 0

    @property
    def height(self):
        return self.width * 4 // 5

    @property
    def half(self):
        """Half the neatline's width and height."""
        room = 1 - abs(self.skew) / 50
        return np.array([350 if self.legend else 410, 310]) * room

    def on_sheet(self, x, y):
        """From pixels to the flat sheet, whose origin is the middle of the map."""
        x, y = x * 1000 / self.width - (450 if self.legend else 503), y * 1000 / self.width - 392
        c, s = np.cos(np.radians(self.skew)), np.sin(np.radians(self.skew))
        u, v = float(c) * x + float(s) * y, float(c) * y - float(s) * x
        u = u * (1 - self.taper * v / 620)
        return u + 0.4 * self.bow * (v / 310) ** 2, v + self.bow * ((u / 410) ** 2 - 0.5)

    def beyond(self, x, y):
        """How far pixel positions lie outside the neatline, in pixels."""
        u, v = self.on_sheet(x, y)
        across, down = self.half.tolist()
        return np.maximum(np.abs(u) - across, np.abs(v) - down) * self.width / 1000

    def error(self, mask):
        """The farthest that the mask's outline lies from the neatline, in pixels."""
        x, y = mask.densified(5).vertices.T
        return float(np.abs(self.beyond(x, -y)).max())

    def scan(self):
        """(rows, columns) of bytes."""
        rng, scale = np.random.default_rng(self.seed), self.width / 1000
        y, x = np.indices((self.height, self.width), np.float32) + 0.5
        (u, v), out = self.on_sheet(x, y), self.beyond(x, y) / scale

        def line(distance, width):
            return np.clip((width / 2 - np.abs(distance)) * scale + 0.5, 0, 1)

        def field(size):
            """Smooth noise, whose zeros make roads and contours."""
            waves = rng.normal(0, 1 / size, (6, 2)).astype(np.float32)
            return sum(np.sin(a * u + b * v + 7 * float(rng.random())) for a, b in waves)

        def curves(size, width):
            values = field(size)
            return line(values / (np.hypot(*np.gradient(values)) * scale + 1e-6), width)

        def words(share):
            cells = rng.random((200, 40)) < share
            row, column = ((v + 900) // 12).astype(int), ((u + 900) // 45).astype(int)
            strokes = np.sin(1.7 * u + 2 * np.sin(0.9 * v + u // 4)) > 0.2
            return cells[row % 200, column % 40] & ((v + 900) % 12 < 7) & strokes

        inside, paper = np.clip(0.5 - out * scale, 0, 1), 0.9 + 0.008 * field(300)
        land = u < -150 + 25 * field(60)
        tint = {
            "tinted": lambda: 0.72 + 0.1 * (field(90) > 0),
            "sea": lambda: np.where(land, 0.88, 0.74),
            "photo": lambda: 0.45 + 0.04 * field(40) + 0.04 * field(4),
        }.get(self.face, lambda: paper)()
        drawn = np.maximum(curves(90, 1.4), words(0.03))
        if self.face in ("busy", "tinted"):
            drawn = np.maximum.reduce([drawn, 0.5 * curves(14, 1), curves(35, 2), words(0.1)])
        drawn = drawn * (land if self.face == "sea" else 1) * inside
        if self.grid:
            c, s = (float(f(np.radians(self.grid_turn))) for f in (np.cos, np.sin))
            reach = out < (14 if self.frame == "triple" else 0)
            for axis in (c * u + s * v, c * v - s * u):
                offset = (axis + self.grid * float(rng.random())) % self.grid - self.grid / 2
                drawn = np.maximum(drawn, 0.8 * line(offset, 1) * reach)
        drawn = np.maximum(drawn, words(0.5) * (out > 34) * (out < 52) * (np.abs(u) < 250))
        if self.frame in ("double", "triple"):
            drawn = np.maximum(drawn, words(0.12) * (out > 3) * (out < 11))
        if self.legend:
            across, down = self.half.tolist()
            panel = np.maximum(np.abs(u - across - 100) - 55, np.abs(v) - down)
            box = np.maximum(u + 0.4 * across, 0.45 * down - v)
            drawn = np.where((box < 0) & (out < 0), words(0.4) * (box < -8) * (out < -8), drawn)
            drawn = np.maximum.reduce(
                [drawn, line(panel, 1.2), words(0.6) * (panel < -8), line(box, 1.5) * inside]
            )
        drawn = np.maximum(drawn, self._frame(line, u, v, out))
        picture = (paper + (tint - paper) * inside) * (1 - drawn) + self.ink * drawn
        if self.bed is not None:
            picture = np.where(
                (np.abs(x / self.width - 0.5) > 0.488) | (np.abs(y / self.height - 0.5) > 0.485),
                self.bed,
                picture,
            )
        picture = picture + rng.normal(0, self.noise, picture.shape)
        return np.clip(255 * picture, 0, 255).astype(np.uint8)

    def _frame(self, line, u, v, out):
        across, down = self.half.tolist()
        bars = (np.where(np.abs(u) - across > np.abs(v) - down, v, u) // 40) % 2
        parts = {
            "single": lambda: [line(out, 1.5)],
            "thick": lambda: [line(out, 5)],
            "double": lambda: [line(out, 1.2), line(out - 16, 5)],
            "close": lambda: [line(out, 1.2), line(out - 5, 2.5)],
            "triple": lambda: [line(out - at, w) for at, w in ((0, 1), (14, 1), (18, 1), (26, 4))],
            "chequered": lambda: [line(out, 1.2), line(out - 6, 1.2), line(out - 3, 6) * bars],
            "crossed": lambda: [
                np.maximum(line(np.abs(u) - across, 1.3), line(np.abs(v) - down, 1.3)) * (out < 12),
                line(out - 12, 2),
            ],
        }
        return np.maximum.reduce(parts.get(self.frame, lambda: [0 * out])())


def random_sheet(seed, width=1000):
    rng = np.random.default_rng(seed)
    frame = str(rng.choice(FRAMES))

    def sometimes(value):
        return float(value) * (rng.random() < 0.6)

    return Sheet(
        frame,
        str(rng.choice(["tinted", "photo"] if frame == "tint" else FACES)),
        width,
        skew=sometimes(np.clip(rng.normal(0, 4), -11, 11)),
        bow=sometimes(rng.uniform(-14, 14)),
        taper=sometimes(rng.uniform(0, 0.05)),
        grid=sometimes(rng.uniform(35, 150)),
        grid_turn=sometimes(rng.normal(0, 1.5)),
        legend=bool(rng.random() < 0.4),
        bed=[None, 0.1, 1.0][rng.integers(3)],
        ink=float(rng.uniform(0.05, 0.45)),
        noise=float(rng.uniform(0.003, 0.035)),
        seed=seed,
    )
