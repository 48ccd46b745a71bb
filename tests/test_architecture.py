"""The conventions of docs/architecture.md that no linter checks."""

import ast
import inspect
import re
from pathlib import Path

import pytest
import rbnc

ROOT = Path(__file__).parents[1]
INSIDES = {"transform", "plane", "plain", "uncertainty"}


def test_only_the_model_package_reaches_into_a_model():
    found = []
    for path in [*ROOT.glob("algorithms/**/*.py"), *ROOT.glob("rbnc_plugin/**/*.py")]:
        if path.relative_to(ROOT).parts[1] not in ("model", "engine"):
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                is_inside = isinstance(node, ast.Attribute) and node.attr in INSIDES
                if is_inside and ast.unparse(node.value).endswith("model"):
                    found.append(f"{path.name}:{node.lineno}")
    assert found == []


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
