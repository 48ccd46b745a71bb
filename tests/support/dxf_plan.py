"""A DXF of a made-up town, with a layer table, a block and most kinds of entity."""

import numpy as np
from towns import CORNER, in_feet, parcels


def at(x, y, code=10):
    """The tags of a place in the town, in the drawing's coordinates."""
    u, v = in_feet(CORNER + np.array([x, y])).tolist()
    return code, u, code + 10, v


def entity(kind, layer, *tags):
    return 0, kind, 100, "AcDbEntity", 8, layer, 100, f"AcDb{kind.title()}", *tags


def write_plan(path, *more):
    colours = {"parcels": 3, "Straße": 1, "trees": 94, "fill": 5}
    rings = (in_feet(ring[:3]).tolist() for ring in parcels())
    corners = ([tag for x, y in ring for tag in (10, x, 20, y)] for ring in rings)
    hatch = 10, 0, 20, 0, 2, "SOLID", 70, 1, 71, 0, 91, 1, 92, 2, 72, 0, 73, 1, 93, 3
    records = [
        (0, "SECTION", 2, "HEADER", 9, "$ACADVER", 1, "AC1024", 9, "$INSUNITS", 70, 2, 0, "ENDSEC"),
        (0, "SECTION", 2, "TABLES", 0, "TABLE", 2, "LAYER"),
        *((0, "LAYER", 2, name, 70, 0, 62, colour) for name, colour in colours.items()),
        (0, "ENDTAB", 0, "ENDSEC", 0, "SECTION", 2, "BLOCKS", 0, "BLOCK", 2, "TREE", 10, 0, 20, 0),
        entity("CIRCLE", "0", 10, 0, 20, 0, 40, 40),
        entity("LINE", "0", 10, 0, 20, 0, 11, 100, 21, 0),
        (0, "ENDBLK", 0, "ENDSEC", 0, "SECTION", 2, "ENTITIES"),
        *(entity("LWPOLYLINE", "parcels", 90, 3, 70, 1, *ring) for ring in corners),
        entity("LINE", "Straße", *at(0, 20), *at(1000, 40, 11)),
        entity("INSERT", "trees", 2, "TREE", *at(200, 300)),
        entity("TEXT", "Straße", *at(500, 500), 40, 80, 1, "Mühle"),
        entity("CIRCLE", "Straße", *at(700, 700), 40, 200),
        entity("ARC", "Straße", *at(700, 300), 40, 200, 50, 0, 51, 120),
        entity("HATCH", "fill", *hatch, *at(100, 800), *at(250, 800), *at(200, 950), 97, 0, 75, 0),
        *more,
        (0, "ENDSEC", 0, "EOF"),
    ]
    path.write_text("".join(f"{tag}\n" for record in records for tag in record), "utf-8")
    return path


def read_plan(path):
    """By the kind of record, a list of each one's values by their codes."""
    lines, records = iter(path.read_text("utf-8").splitlines()), {}
    for code, value in zip(map(int, lines), lines):
        if code == 0:
            records.setdefault(value, []).append(record := {})
        record.setdefault(code, []).append(float(value) if 10 <= code < 100 else value)
    return records


def places(record, code=10):
    return np.column_stack([record[code], record[code + 10]])
