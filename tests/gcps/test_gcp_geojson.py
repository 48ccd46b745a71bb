"""Control points in the GeoJSON of Orthority and OldInsuranceMaps."""

import json

import pytest
import rbnc


def saved(path, *features):
    rows = [
        {"type": "Feature", "properties": own, "geometry": {"type": "Point", "coordinates": place}}
        for own, place in features
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": rows}, indent=1))
    return path


def test_orthority_counts_from_a_pixels_centre_and_names_its_images(tmp_path):
    path = saved(
        tmp_path / "gcps.geojson",
        ({"ji": [10, 20], "filename": "a.tif", "id": "church", "info": None}, [25.1, -33.2, 300]),
        ({"ji": [30, 5], "filename": "a.tif"}, [25.2, -33.1, 310]),
        ({"ji": [1, 2], "filename": "b.tif"}, [25.3, -33.3, 0]),
    )
    points = rbnc.read_gcps(path, pick="a.tif")
    assert points.source.tolist() == [[10.5, -20.5], [30.5, -5.5]] and points.ids[0] == "church"
    assert points.target[0].tolist() == [25.1, -33.2] and points.heights.tolist() == [300, 310]
    with pytest.raises(rbnc.RbncError, match="2 maps"):
        rbnc.read_gcps(path)


def test_oldinsurancemaps_gives_columns_and_rows(tmp_path):
    own = {"id": "7f", "image": [100, 250], "username": "someone", "note": ""}
    points = rbnc.read_gcps(saved(tmp_path / "a.geojson", (own, [-91.1, 30.4])))
    assert points.source.tolist() == [[100, -250]] and points.target.tolist() == [[-91.1, 30.4]]
    with pytest.raises(rbnc.RbncError, match="pair of pixels"):
        rbnc.read_gcps(saved(tmp_path / "a.geojson", ({"image": [100]}, [-91.1, 30.4])))
