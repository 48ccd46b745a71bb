"""The words of the panel and the algorithms, in the user's language."""

from __future__ import annotations

from qgis.PyQt.QtCore import QCoreApplication


def tr(text: str) -> str:
    """The text in the user's language. Pass a literal, so that `xgettext -ktr` finds it."""
    return str(QCoreApplication.translate("", text))
