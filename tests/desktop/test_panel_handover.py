"""The panel and other programs: IIIF by its address, and a result that Windows holds open."""

import json

import pytest
from iiif_server import serving
from osgeo import gdal
from qgis.core import QgsPointXY, QgsProject
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import (
    QApplication,
    QInputDialog,
    QMessageBox,
    QProgressDialog,
    QPushButton,
)
from windows import lock_open_files


def test_a_result_that_is_loaded_is_rewritten_on_windows(placed, monkeypatch):
    layer = placed.georeference()
    before, source = layer.width(), layer.source()
    lock_open_files(monkeypatch)
    placed.editing.outlining.set_mask("Mask", [(300, -300), (800, -300), (800, -800)])
    placed.settle()
    placed.panel.messages.clearWidgets()
    assert placed.georeference() is layer and "Saved" in placed.message
    assert layer.isValid() and layer.source() == source and layer.width() < before / 2
    assert (
        layer.dataProvider().sample(QgsPointXY(*placed.model.forward([700, -400])[0]), 4)[0] == 255
    )


def answer_in_turn(user, address, button):
    """An answer to the dialog that asks for an address, and to the question that follows it."""

    def answer_the_question():
        if isinstance(box := QApplication.activeModalWidget(), QMessageBox):
            box.button(button).click()

    def give_address(dialog):
        assert isinstance(dialog, QInputDialog)
        dialog.setTextValue(address)
        QTimer(
            dialog.parent(), interval=50, timeout=answer_the_question, objectName="answer"
        ).start()
        dialog.accept()

    return user.answering(give_address)


@pytest.mark.parametrize("confirmed", [True, False])
def test_an_annotations_image_is_fetched_only_once_confirmed(user, scene, confirmed, tmp_path):
    scene.open_panel()
    buttons = QMessageBox.StandardButton
    with serving() as server:
        with answer_in_turn(user, f"{server.url}/maps/1", buttons.Yes if confirmed else buttons.No):
            scene.panel.open_address.trigger()
        scene.panel.findChild(QTimer, "answer").setParent(None)
        scene.settle()
        if not confirmed:
            assert set(server.requests) == {"/maps/1"} and scene.editing is None
        elif int(gdal.VersionInfo()) < 3_120_000:
            assert "takes 3.12" in scene.message
        else:
            assert server.requests.count("/maps/1") == 1
            assert len(scene.points) == 4 and scene.model is not None
            user.fill(scene.panel.footer.output.lineEdit(), tmp_path / "placed.tif")
            assert scene.georeference().width() > 400
            QgsProject.instance().removeMapLayer(scene.editing.source.layer.id())


@pytest.mark.parametrize("path", ["maps/1", "iiif/3/scan/info.json"])
def test_waiting_for_a_server_can_be_cancelled(user, scene, path):
    if path.endswith("json") and int(gdal.VersionInfo()) < 3_120_000:
        pytest.skip("This GDAL opens no IIIF image.")
    scene.open_panel()
    shown = []

    def answer():
        dialog = QApplication.activeModalWidget()
        if isinstance(dialog, QInputDialog):
            dialog.setTextValue(f"{server.url}/{path}")
            dialog.accept()
        elif isinstance(dialog, QProgressDialog) and server.requests and not shown:
            shown.append(dialog.labelText())
            user.screenshot("waiting-for-a-server")
            user.click(dialog.findChild(QPushButton))

    with serving() as server:
        server.answering.clear()
        (timer := QTimer(interval=50, timeout=answer)).start()
        scene.panel.open_address.trigger()
        timer.stop()
        server.answering.set()
        scene.settle()
    assert "127.0.0.1" in shown[0]
    assert scene.editing is None and not scene.panel.messages.currentItem()


def test_an_annotation_is_saved_with_its_images_address(user, placed, photo):
    def give_address():
        if isinstance(dialog := QApplication.activeModalWidget(), QInputDialog):
            dialog.setTextValue("https://example.org/iiif/3/photo")
            dialog.accept()

    (timer := QTimer(interval=50, timeout=give_address)).start()
    with placed.name_file(path := photo.with_name("photo.json")):
        placed.panel.actions.save.trigger()
    timer.stop()
    assert json.loads(path.read_text())["target"]["source"]["id"].endswith("/3/photo")
