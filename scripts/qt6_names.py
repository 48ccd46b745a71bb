"""Check that every name which the plugin takes from Qt exists in PyQt6, as QGIS 4 has it.

python scripts/qt6_names.py FOLDER ...
"""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import Any

_MOVED = {"QAction": "QtGui"}  # qgis.PyQt still offers these where Qt 5 had them
_QGIS_ADDS = {"QVariant.Bool", "QVariant.Int", "QVariant.Double", "QVariant.String"}


def missing_in(path: Path) -> Iterator[str]:
    nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
    imported: dict[str, Any] = {}
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("qgis.PyQt."):
            for name in (alias.name for alias in node.names):
                module = _MOVED.get(name, str(node.module).rpartition(".")[2])
                imported[name] = getattr(import_module(f"PyQt6.{module}"), name, None)
                if imported[name] is None:
                    yield f"{path}:{node.lineno}: {name}"
    for node in (node for node in nodes if isinstance(node, ast.Attribute)):
        first, *others = (text := ast.unparse(node)).split(".")
        if imported.get(first) and all(map(str.isidentifier, others)) and text not in _QGIS_ADDS:
            try:
                reduce(getattr, others, imported[first])
            except AttributeError:
                yield f"{path}:{node.lineno}: {text}"


if __name__ == "__main__":
    files = [file for folder in sys.argv[1:] for file in sorted(Path(folder).rglob("*.py"))]
    missing = [line for file in files for line in missing_in(file)]
    sys.exit("Not in PyQt6:\n" + "\n".join(missing) if missing else 0)
