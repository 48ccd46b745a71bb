"""Moving geometries through the Python function and through Processing alike."""

import pytest
import rbnc
from osgeo import ogr
from vector_cases import read_layer, write_layer


@pytest.fixture(params=["python", "processing"])
def move(request, tmp_path):
    """`move(model, wkts)` gives the moved geometries, and notes .rows, .code and .log."""

    def move(model, wkts, crs=None, inverse=False, kind=ogr.wkbUnknown, **options):
        folder = tmp_path / f"été {len(list(tmp_path.iterdir()))}"
        folder.mkdir()
        source, output = write_layer(folder / "in.gpkg", wkts, crs, kind), folder / "out.gpkg"
        if request.param == "python":
            log = []
            feedback = rbnc.Feedback(info=log.append, warn=log.append)
            rbnc.transform_vector(
                model, source, output, inverse=inverse, feedback=feedback, **options
            )
            move.log = "\n".join(log)
        else:
            run, saved = request.getfixturevalue("run"), folder / "model.json"
            model.save(saved)
            more = {name.upper(): value for name, value in options.items()}
            run(
                "transformvector", INPUT=source, MODEL=saved, INVERSE=inverse, OUTPUT=output, **more
            )
            move.log = run.log
        geometries, move.rows, move.code = read_layer(output)
        assert [row["label"] for row in move.rows] == [f"Zürich {i}" for i in range(len(wkts))]
        return geometries

    return move
