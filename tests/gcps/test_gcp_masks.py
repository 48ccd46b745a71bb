"""The masks that come with control points: a IIIF selector, and OziExplorer's border."""

import json

import numpy as np
import pytest
import rbnc
from rasters import warped, write

CORNERS = [(0, 0), (400, 0), (400, 300), (0, 300)]
BOX = (40, -280, 360, -20)


@pytest.fixture
def image(tmp_path):
    return write(tmp_path / "a.tif", np.ones((300, 400), np.uint8))


def annotation(path, selector, scale=1, kind="ImageService2"):
    features = [
        {
            "properties": {"resourceCoords": [x * scale, y * scale]},
            "geometry": {"type": "Point", "coordinates": [8 + x / 1e4, 47 - y / 1e4]},
        }
        for x, y in CORNERS
    ]
    source = {"type": kind, "width": int(400 * scale), "height": int(300 * scale)}
    target = {"source": source, "selector": {"value": selector}}
    path.write_text(json.dumps({"target": target, "body": {"features": features}}))
    return path


def ozi(path, border):
    lines = ["OziExplorer Map Data File Version 2.2", "a", "a.tif", "1 ,Map Code,", "WGS 84,WGS 84"]
    lines.append("Map Projection,Latitude/Longitude,PolyCal,No")
    for n, (x, y) in enumerate(CORNERS, 1):
        lines.append(f"Point0{n},xy,{x},{y},in,deg,47,{30 - y / 100},N,8,{x / 100},E,grid,,,,N")
    lines += [f"MMPXY,{n},{x},{y}" for n, (x, y) in enumerate(border, 1)]
    path.write_text("\r\n".join([*lines, "IWH,Map Image Width/Height,400,300", ""]))
    return path


@pytest.mark.parametrize(
    "selector",
    [
        '<svg width="400" height="300"><polygon points="40,20 360,20 360,280 40,280" /></svg>',
        "<?xml version='1.0'?><svg><rect x='40' y='20' width='320' height='260'/></svg>",
        '<svg><path d="M40,20 L360,20 360,280 40,280Z M99 99 L120 99 L120 130 z"/></svg>',
        "xywh=40,20,320,260",
    ],
)
def test_an_annotations_selector_cuts_the_warp(image, selector):
    points = rbnc.read_gcps(annotation(image.with_name("a.json"), selector), image)
    assert points.frame.mask.bounds == BOX
    assert points.frame.mask.contains(np.array([[115.0, -105]]))[0] == ("path" not in selector)
    assert warped(rbnc.fit(points), image).frame.size == (320, 260)


def test_a_selector_is_scaled_with_its_canvas(image):
    path = annotation(image.with_name("a.json"), "xywh=20,10,160,130", 0.5, "Canvas")
    assert rbnc.read_gcps(path, image).frame.mask.bounds == BOX


@pytest.mark.parametrize(
    "selector", ['<svg><circle r="5"/></svg>', "<svg><polygon", '<svg><path d="M0 0h9v9z"/></svg>']
)
def test_a_selector_that_cannot_be_read_is_named_and_cuts_nothing(image, selector):
    log, path = [], annotation(image.with_name("a.json"), selector)
    assert rbnc.read_gcps(path, image, feedback=rbnc.Feedback(warn=log.append)).frame.mask is None
    assert "mask cannot be used" in log[0]


def test_an_ozi_border_is_the_mask_unless_one_is_saved(image):
    ozi(image.with_name("a.map"), CORNERS)
    assert rbnc.read_gcps(image).frame.mask is None
    ozi(image.with_name("a.map"), [(40, 20), (360, 20), (360, 280), (40, 280), (40, 20)])
    assert rbnc.read_gcps(image).frame.mask.bounds == BOX
    rbnc.save_mask(image, [(1, -1), (9, -1), (9, -9)])
    assert rbnc.read_gcps(image).frame.mask.bounds == (1, -9, 9, -1)


def test_real_files_give_their_masks(real_data):
    border = rbnc.read_gcps(real_data / "formats/ozi-o37-122.map").frame.mask
    assert border.vertices[0].tolist() == [33, -31]
    selector = rbnc.read_gcps(real_data / "formats/iiif-annotation-draft.json").frame.mask
    assert selector.bounds == (2, -3340, 2652, 5)
