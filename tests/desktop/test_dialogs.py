"""The algorithms' dialogs show what applies, list the formats, and open the manual."""

import pytest
from osgeo import gdal
from qgis.core import (
    QgsApplication,
    QgsProcessingContext,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsProject,
    QgsRasterLayer,
    QgsSettings,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import Qt, QTimer
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QGroupBox,
    QLineEdit,
    QScrollArea,
    QTextBrowser,
)
from rbnc.algorithms.provider import ALGORITHMS

BUTTONS = QDialogButtonBox.StandardButton


@pytest.fixture
def open_dialog(user, processing):
    def open_(name, **parameters):
        QgsSettings().remove("Windows")  # sizes that QGIS has kept from earlier tests
        dialog = processing.createAlgorithmDialog(f"rbnc:{name}", parameters)
        dialog.show()
        user.focus(dialog)
        show_advanced(dialog, False)
        return dialog

    return open_


def show_advanced(dialog, opened):
    (box,) = dialog.mainWidget().findChildren(QGroupBox)
    assert box.setProperty("collapsed", not opened)


def widget(dialog, name):
    return dialog.mainWidget().wrappers[name].wrappedWidget()


def shown(dialog):
    return {name for name in dialog.mainWidget().wrappers if widget(dialog, name).isVisible()}


def in_view(user, dialog, part):
    user.pause(0.05)
    dialog.mainWidget().findChild(QScrollArea).ensureWidgetVisible(part)
    user.pause(0.05)
    return part


def choose(user, dialog, name, text):
    box = in_view(user, dialog, widget(dialog, name))
    user.click(box)
    user.wait_until(box.view().isVisible)
    row = box.findText(text, Qt.MatchFlag.MatchStartsWith)
    user.press("Home", *["Down"] * row, "Return")
    user.wait_until(lambda: box.currentText().startswith(text), 5)


def press(user, dialog, button):
    user.click(dialog.findChild(QDialogButtonBox).button(button))


def run(user, dialog):
    finished = []
    dialog.algorithmFinished.connect(lambda *outcome: finished.append(outcome))
    press(user, dialog, BUTTONS.Ok)
    return user.wait_until(lambda: finished)[0]


def manuals(dialog):
    return [each for each in dialog.findChildren(QTextBrowser) if each.source().isLocalFile()]


def heading_after_help(user, dialog):
    """The line at the top of the window that the Help button opens."""
    press(user, dialog, BUTTONS.Help)
    (manual,) = user.wait_until(lambda: manuals(dialog))
    user.pause(0.1)  # the page is laid out from a timer
    user.wait_until(lambda: 0 <= manual.cursorRect().top() < 40)
    user.screenshot("dialog-help", manual.window())
    heading = manual.textCursor().block().text()
    manual.window().close()
    return heading


def algorithm(name):
    return QgsApplication.processingRegistry().createAlgorithmById(f"rbnc:{name}")


@pytest.mark.parametrize("kind", ALGORITHMS, ids=lambda kind: kind.ID)
def test_a_dialog_opens_with_its_outputs_in_view_and_has_help(user, open_dialog, kind):
    dialog = open_dialog(kind.ID)
    user.screenshot(f"dialog-{kind.ID}", dialog)
    area = dialog.mainWidget().findChild(QScrollArea)
    assert area.verticalScrollBar().maximum() == area.horizontalScrollBar().maximum() == 0
    show_advanced(dialog, True)
    user.pause(0.05)
    user.screenshot(f"dialog-{kind.ID}-advanced", area.widget())
    show_advanced(dialog, False)
    assert heading_after_help(user, dialog) == kind.TITLE


def test_links_in_the_manual_lead_to_their_sections(user, open_dialog):
    dialog = open_dialog("mosaic")
    press(user, dialog, BUTTONS.Help)
    manual = user.wait_until(lambda: manuals(dialog))[0]
    user.focus(manual)
    for link, page, heading in [
        ("Warp options", "algorithms.md", "Warp options"),
        ("rasters.md", "rasters.md", None),
    ]:
        assert manual.find(link)
        cursor = manual.textCursor()
        cursor.setPosition(cursor.position() - 3)
        user.click(manual.viewport().mapToGlobal(manual.cursorRect(cursor).center()))
        user.wait_until(lambda page=page: manual.source().fileName() == page, 5)
        assert heading in (None, manual.textCursor().block().text())
    assert "gdal" in manual.toPlainText().lower() and "|---" not in manual.toPlainText()


def test_parameters_appear_once_they_apply(user, open_dialog):
    points = QgsVectorLayer("Point?crs=EPSG:3035&field=u:double", "points", "memory")
    QgsProject.instance().addMapLayer(points)
    dialog = open_dialog("georeferenceraster")
    first = shown(dialog)
    assert {"INPUT", "REFERENCE", "OUTPUT"} <= first
    show_advanced(dialog, True)
    usual = shown(dialog)
    assert usual - first == {
        *("FORMAT", "TARGET_CRS", "RESOLUTION", "EXTENT", "RESAMPLING", "CREATION_OPTIONS"),
        *("NO_MASK", "DROP", "KEEP", "TARGET_SIGMA", "SOURCE_SIGMA"),
        *("MAP_CRS", "METHOD", "GEOMETRY", "FIND_BLUNDERS", "EXACT", "TOLERANCE"),
        *("INDEX", "GRID_CRS", "FOCAL_LENGTH"),
    }

    choose(user, dialog, "METHOD", "RBNC")
    assert shown(dialog) - usual == {"NEURONS", "TRIALS", "AVERAGE", "SEED", "VALIDATE"}
    user.fill(in_view(user, dialog, widget(dialog, "TRIALS")), "7\t")
    choose(user, dialog, "METHOD", "Automatic")
    assert shown(dialog) - usual == {"TRIALS"}  # what is set stays in sight

    user.fill(in_view(user, dialog, widget(dialog, "GCP_FILE").findChild(QLineEdit)), "a.csv")
    assert "COLUMNS" in shown(dialog) and not {"GCPS", "ID_FIELD"} & shown(dialog)
    dialog.setParameters({"GCP_FILE": "", "GCPS": points})
    assert "ID_FIELD" in shown(dialog) and not {"GCP_FILE", "COLUMNS"} & shown(dialog)

    user.click(in_view(user, dialog, dialog.findChild(QCheckBox, "rbncShowAll")))
    assert shown(dialog) == {each.name() for each in dialog.algorithm().parameterDefinitions()}


def test_a_failed_run_shows_every_parameter(user, open_dialog, photo):
    dialog = open_dialog("georeferenceraster", INPUT=str(photo))
    assert run(user, dialog)[0] is False
    assert not widget(dialog, "COLUMNS").isHidden()


def test_the_format_is_picked_from_a_list(user, open_dialog, workspace):
    image = QgsRasterLayer(str(workspace / "sheet.jpg"), "sheet")
    QgsProject.instance().addMapLayer(image)
    dialog = open_dialog("georeferenceraster", INPUT=image, OUTPUT=str(workspace / "out.tif"))
    show_advanced(dialog, True)
    choose(user, dialog, "FORMAT", "PNG")
    output = dialog.createProcessingParameters()["OUTPUT"]
    assert output.sink.staticValue() == str(workspace / "out.png")
    field = in_view(user, dialog, widget(dialog, "OUTPUT").findChild(QLineEdit))
    user.fill(field, workspace / "web.tif")
    assert not dialog.createProcessingParameters()["FORMAT"]
    choose(user, dialog, "FORMAT", "Cloud")
    assert run(user, dialog)[0]
    written = gdal.Open(str(workspace / "web.tif"))
    assert written.GetMetadataItem("LAYOUT", "IMAGE_STRUCTURE") == "COG"


def test_a_temporary_output_gets_the_ending_of_the_format(
    user, open_dialog, workspace, monkeypatch
):
    monkeypatch.chdir(workspace)  # where GDAL saves the statistics of an MBTiles overview
    dialog = open_dialog("georeferenceraster", INPUT=str(workspace / "sheet.jpg"), FORMAT="MBTiles")
    succeeded, results = run(user, dialog)
    assert succeeded and gdal.Open(results["OUTPUT"]).GetDriver().ShortName == "MBTiles"


@pytest.mark.parametrize("driver", ["COG", "cog", "HFA"])
def test_a_saved_driver_survives_the_dialog_and_the_modeler(user, open_dialog, workspace, driver):
    from processing.modeler.ModelerParametersDialog import ModelerParametersDialog

    given = {"INPUT": str(workspace / "sheet.jpg"), "FORMAT": driver}
    dialog = open_dialog("georeferenceraster", **given)
    assert dialog.createProcessingParameters()["FORMAT"] == driver
    dialog.close()

    chain = QgsProcessingModelAlgorithm()
    step = QgsProcessingModelChildAlgorithm("rbnc:georeferenceraster")
    for name, value in given.items():
        source = QgsProcessingModelChildParameterSource.fromStaticValue(value)
        step.addParameterSources(name, [source])
    name = chain.addChildAlgorithm(step)
    dialog = ModelerParametersDialog(algorithm("georeferenceraster"), chain, name)
    dialog.setModal(False)
    dialog.show()
    user.focus(dialog)
    user.screenshot("dialog-modeler", dialog)
    assert dialog.createAlgorithm().parameterSources()["FORMAT"][0].staticValue() == driver
    assert heading_after_help(user, dialog) == "Georeference raster"


def test_a_batch_runs_and_has_help(user, processing, workspace):
    from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog

    dialog = BatchAlgorithmDialog(algorithm("georeferenceraster"), parent=user.window)
    dialog.show()
    user.focus(dialog)
    assert heading_after_help(user, dialog) == "Georeference raster"
    user.focus(dialog)
    panel, output = dialog.mainWidget(), workspace / "batch.tif"
    row = {each.parameterDefinition().name(): each for each in panel.wrappers[0] if each}
    for name, value in ("INPUT", workspace / "sheet.jpg"), ("FORMAT", "COG"):
        row[name].setParameterValue(str(value), QgsProcessingContext())
    panel.tblParameters.cellWidget(1, panel.parameter_to_column["OUTPUT"]).setValue(str(output))
    user.screenshot("dialog-batch", dialog)
    press(user, dialog, BUTTONS.Ok)
    user.wait_until(lambda: output.exists() and dialog.runButton().isEnabled())
    assert gdal.Open(str(output)).GetMetadataItem("LAYOUT", "IMAGE_STRUCTURE") == "COG"


def test_help_opens_from_a_dialog_that_a_script_waits_for(user, processing):
    """As the panel's cogwheel does."""
    headings = []

    def look():
        (dialog,) = [w for w in user.window.findChildren(QDialog) if w.isVisible()]
        try:
            user.focus(dialog)
            headings.append(heading_after_help(user, dialog))
        finally:
            dialog.close()

    QTimer.singleShot(0, look)
    processing.execAlgorithmDialog("rbnc:warpraster")
    assert headings == ["Warp raster with model"]
