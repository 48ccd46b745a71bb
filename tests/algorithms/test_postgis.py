"""Outputs in a real PostGIS database."""

import pytest
from postgis_server import postgis_server
from qgis.core import (
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProject,
    QgsVectorLayer,
)
from vector_cases import sheet_model


@pytest.fixture(scope="module")
def server():
    with postgis_server() as started:
        yield started


@pytest.fixture
def sql(server):
    server[1](
        "DROP SCHEMA IF EXISTS town CASCADE; CREATE SCHEMA town; "
        "CREATE TABLE town.traced (id serial PRIMARY KEY, label text, shape geometry(Point, 2056));"
        "INSERT INTO town.traced (label, shape) "
        "SELECT 'well ' || n, ST_Point(n % 300, -100) FROM generate_series(1, 6000) n; "
        "CREATE TABLE town.placed AS SELECT * FROM town.traced LIMIT 3"
    )
    return server[1]


@pytest.fixture
def transform(server, sql, run, tmp_path):
    sheet_model().save(model := tmp_path / "model.json")

    def transform(table, source='"town"."traced"', prefix="postgres://", column="shape", **more):
        layer = QgsVectorLayer(f"{server[0]} key='id' table={source} (shape)", "in", "postgres")
        output = f'{prefix}{server[0]} table="town"."{table}" ({column})'
        return run("transformvector", INPUT=layer, MODEL=model, OUTPUT=output, **more)["OUTPUT"]

    return transform


def counts(sql):
    names = sql("SELECT tablename FROM pg_tables WHERE schemaname = 'town'")
    return {name: int(sql(f'SELECT count(*) FROM town."{name}"')[0]) for name in names}


@pytest.mark.parametrize("prefix", ["postgres://", "postgis:"])
def test_a_table_is_replaced_and_loaded(transform, sql, prefix):
    transform("placed", prefix=prefix, load=True)
    assert counts(sql) == {"traced": 6000, "placed": 6000}
    (row,) = sql("SELECT ST_X(shape), ST_Y(shape), ST_SRID(shape) FROM town.placed WHERE id = 200")
    expected = *sheet_model().forward([[200, -100]])[0], 2056
    assert [*map(float, row.split("|"))] == pytest.approx(expected, abs=0.2)
    (layer,) = QgsProject.instance().mapLayers().values()
    assert (layer.featureCount(), layer.crs().authid()) == (6000, "EPSG:2056")


@pytest.mark.parametrize(
    "source", ['"town"."traced"', '"town"."seen"', '"(SELECT * FROM town.traced WHERE id < 9)"']
)
def test_the_input_table_is_refused_also_behind_a_view_or_a_query(transform, sql, source):
    if "seen" in source:
        sql("CREATE VIEW town.seen AS SELECT * FROM town.traced")
    with pytest.raises(QgsProcessingException, match="would replace an input"):
        transform("traced", source)
    assert counts(sql) == {"traced": 6000, "placed": 3}


def test_a_cancelled_run_leaves_the_older_table_whole(transform, sql):
    feedback = QgsProcessingFeedback()
    feedback.progressChanged.connect(lambda percent: percent > 50 and feedback.cancel())
    with pytest.raises(QgsProcessingException, match="Cancelled"):
        transform("placed", feedback=feedback)
    assert counts(sql) == {"traced": 6000, "placed": 3}


def test_a_table_that_a_view_needs_is_refused_with_its_view_intact(transform, sql):
    sql("CREATE VIEW town.published AS SELECT * FROM town.placed")
    with pytest.raises(QgsProcessingException, match=r"town\.published"):
        transform("placed")
    assert sql("SELECT count(*) FROM town.published") == ["3"]


def test_a_field_with_the_geometry_columns_name_arrives_and_names_stay_text(transform, sql):
    transform("Jo's; $$ wells", column="label")
    assert sql('SELECT label_2 FROM town."Jo\'s; $$ wells" WHERE id = 7') == ["well 7"]


def test_a_rerun_refreshes_the_loaded_table(transform, sql):
    transform("placed", load=True)
    (layer,) = QgsProject.instance().mapLayers().values()
    assert layer.featureCount() == 6000
    sql("DELETE FROM town.traced WHERE id > 10")
    transform("placed", load=True)
    assert list(QgsProject.instance().mapLayers().values()) == [layer]
    assert layer.featureCount() == 10
