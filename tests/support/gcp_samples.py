"""Five control points, and small files that hold them."""

import json

import numpy as np
from osgeo import gdal, osr
from rbnc import Feedback

SIZE = 400, 300
PIXELS = np.array([[10.5, 20.25], [380.0, 30.5], [370.75, 280.0], [25.0, 270.5], [200.5, 150.125]])
SOURCE = PIXELS * (1, -1)
TARGET = SOURCE * 2.5 + (611000, 5267000)
LONLAT = SOURCE / 1024 + (7.5, 47.5)


def lines(template, source=SOURCE, target=TARGET):
    """A row for each point; the template takes n, x, y, east and north."""
    rows = enumerate(np.hstack([source, target]).tolist(), 1)
    return "".join(
        template.format(n=n, x=x, y=y, east=east, north=north) + "\n"
        for n, (x, y, east, north) in rows
    )


def points_text(source=SOURCE, target=TARGET):
    return "mapX,mapY,sourceX,sourceY,enable\n" + lines("{east},{north},{x},{y},1", source, target)


def saved(path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    return path


def epsg(code):
    reference = osr.SpatialReference()
    reference.ImportFromEPSG(code)
    reference.SetAxisMappingStrategy(osr.OAMS_TRADITIONAL_GIS_ORDER)
    return reference


def image(path, size=SIZE, geotransform=None, gcps=False, driver="GTiff", **tags):
    dataset = gdal.GetDriverByName("MEM").Create("", *size)
    dataset.GetRasterBand(1).Fill(200)
    dataset.SetMetadata(tags)
    if geotransform:
        dataset.SetGeoTransform(geotransform)
        dataset.SetSpatialRef(epsg(25832))
    if gcps:
        rows = np.hstack([TARGET, PIXELS]).tolist()
        dataset.SetGCPs([gdal.GCP(x, y, 0, *pixel) for x, y, *pixel in rows], epsg(25832))
    path.parent.mkdir(parents=True, exist_ok=True)
    if driver == "VRT":
        gdal.Translate(
            str(path), str(image(path.with_suffix(".src.tif"), size, geotransform, gcps))
        )
    else:
        gdal.GetDriverByName(driver).CreateCopy(str(path), dataset)
    return path


def listening():
    """A log, and feedback that writes to it."""
    log = []
    return log, Feedback(info=log.append, warn=log.append)


def annotation(name="a", key="resourceCoords", count=5):
    features = [
        {"properties": {key: pixel}, "geometry": {"type": "Point", "coordinates": place}}
        for pixel, place in zip(PIXELS.tolist()[:count], LONLAT.tolist())
    ]
    return {
        "id": f"maps/{name}",
        "target": {"source": {"width": SIZE[0], "height": SIZE[1]}},
        "body": {"type": "FeatureCollection", "features": features},
    }


def arcgis_xml(source):
    def block(name, values):
        doubles = "".join(f"<Double>{value}</Double>" for value in values.ravel().tolist())
        return f"<{name} xsi:type='typens:ArrayOfDouble'>{doubles}</{name}>"

    wkt = epsg(25832).ExportToWkt().replace('"', "&quot;")
    return (
        f"<GeodataXform><SpatialReference><WKT>{wkt}</WKT></SpatialReference>"
        f"{block('SourceGCPs', source)}{block('TargetGCPs', TARGET)}</GeodataXform>"
    )


def ozi_text(rows):
    return (
        "OziExplorer Map Data File Version 2.2\nSheet\nsheet.tif\n1,Map Code,\nWGS 84,WGS 84,0,0\n"
        "Reserved 1\nReserved 2\nMagnetic Variation,,,E\n"
        f"Map Projection,Transverse Mercator,PolyCal,No\n{rows}"
        "Point30,xy, , ,in, deg, , ,N, , ,E, grid, , , ,N\n"
        "Projection Setup,0,9,0.9996,500000,0,,,,,\nIWH,Map Image Width/Height,400,300\n"
    )


OZI_DEGREES = lines(
    "Point0{n},xy,{x},{y},in, deg,47,{north},N,7,{east},E, grid, , , ,N",
    PIXELS,
    (LONLAT - (7, 47)) * 60,
)
OZI_GRID = lines("Point1{n},xy,{x},{y},in, deg, , ,N, , ,E, grid, ,{east},{north},N", PIXELS)
# For each file name: its text, its targets and their CRS.
TEXTS = {
    "qgis.points": ("#CRS: EPSG:25832\n" + points_text(), TARGET, 25832),
    "table.csv": (
        "Id;Column;Row;E;N\n" + lines("P{n};{x};{y};{east};{north}", PIXELS),
        TARGET,
        None,
    ),
    "links.txt": (lines("{x}\t{y}\t{east}\t{north}"), TARGET, None),
    "gdal.txt": (lines("{x} {y} {east} {north}", PIXELS), TARGET, None),
    "warper.csv": ("x,y,lon,lat\n" + lines("{x},{y},{east},{north}", PIXELS, LONLAT), LONLAT, 4326),
    "iiif.json": (json.dumps(annotation(), indent=1), LONLAT, 4326),
    "draft.json": (json.dumps({"items": [annotation(key="pixelCoords")]}), LONLAT, 4326),
    "arcgis.tif.aux.xml": (arcgis_xml(SOURCE), TARGET, 25832),
    "pam.png.aux.xml": (
        '<PAMDataset><GCPList Projection="EPSG:25832">'
        + lines('<GCP Id="{n}" Pixel="{x}" Line="{y}" X="{east}" Y="{north}"/>', PIXELS)
        + "</GCPList></PAMDataset>",
        TARGET,
        25832,
    ),
    "degrees.map": (ozi_text(OZI_DEGREES), LONLAT, 4326),
    "grid.map": (ozi_text(OZI_GRID), TARGET, 32632),
    "envi.pts": (
        "; ENVI Image to Map GCP File\n; projection info = {UTM, 32, North, WGS-84, units=Meters}\n"
        "; Map (x,y), Image (x,y)\n;\n" + lines("  {east} {north} {x} {y}", PIXELS + 1),
        TARGET,
        32632,
    ),
    "mapinfo.tab": (
        '!table\n!version 300\nDefinition Table\n File "sheet.tif"\n Type "RASTER"\n'
        + lines(' ({east},{north}) ({x},{y}) Label "Pt {n}",', PIXELS)
        + ' CoordSys Earth Projection 8, 104, "m", 9, 0, 0.9996, 500000, 0\n Units "m"\n',
        TARGET,
        32632,
    ),
    "mapper.gcp": (
        lines(
            '{x},{y},{east},{north},"Point {n}",0.0,"47° 30\' 00.0" N","7° 30\' 00.0" E"', PIXELS
        ),
        TARGET,
        None,
    ),
    "angles.csv": (
        "column,row,lon,lat\n"
        + lines("{x},{y},7°{east}'E,47 {north} N", PIXELS, (LONLAT - (7, 47)) * 60),
        LONLAT,
        None,
    ),
    "gcp_list.txt": (
        "WGS84 UTM 32N\n" + lines("{east} {north} 77 {x} {y} sheet.tif g{n}", PIXELS - 0.5),
        TARGET,
        32632,
    ),
}
