"""The conventions of docs/architecture.md that no linter checks."""

import ast
import inspect
import re
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
import rbnc

ROOT = Path(__file__).parents[1]
SOURCES = [*ROOT.glob("algorithms/**/*.py"), *ROOT.glob("rbnc_plugin/**/*.py")]
INSIDES = {"transform", "plane", "plain", "uncertainty"}


def test_only_the_model_package_reaches_into_a_model():
    found = []
    for path in SOURCES:
        if path.relative_to(ROOT).parts[1] not in ("model", "engine"):
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                is_inside = isinstance(node, ast.Attribute) and node.attr in INSIDES
                if is_inside and ast.unparse(node.value).endswith("model"):
                    found.append(f"{path.name}:{node.lineno}")
    assert found == []


def imported_files(path):
    """Wherever the import stands: at the top, in a function, or for type checkers alone."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level:
            module = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for name in node.names:
                files = (
                    module / f"{name.name}.py",
                    module / "__init__.py",
                    module.with_suffix(".py"),
                )
                yield next(file for file in files if file.is_file())


def test_no_files_import_each_other_in_a_circle():
    imports = {path: set(imported_files(path)) for path in SOURCES}
    assert set(TopologicalSorter(imports).static_order()) >= set(SOURCES)


def test_the_stub_gives_each_public_name_from_its_own_module():
    imports = ast.parse((ROOT / "__init__.pyi").read_text(encoding="utf-8")).body[1:]
    stated = {name.name: node.module for node in imports for name in node.names}
    del stated["as_reference"]
    assert stated == {name: f"rbnc_plugin.{module}" for name, module in rbnc._MODULES.items()}


def public_functions():
    for name in rbnc.__all__:
        if name != "as_reference" and inspect.isfunction(function := getattr(rbnc, name)):
            yield function
    yield from (rbnc.ControlPoints.of, rbnc.SimilarityPosterior.of, rbnc.Settings, rbnc.Feedback)
    for name, method in inspect.getmembers(rbnc.Model, inspect.isfunction):
        if not name.startswith("_"):
            yield method


@pytest.mark.parametrize(
    "function", [*public_functions()], ids=lambda function: function.__qualname__
)
def test_a_public_docstring_covers_each_parameter(function):
    words = set(re.findall(r"\w+", inspect.getdoc(function)))
    assert set(inspect.signature(function).parameters) - {"self"} <= words
