"""The manual: its examples run, its links lead somewhere, and it lists every parameter."""

import re

import pytest
from checkout import ROOT
from qgis.core import QgsApplication

PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_examples_run(page, workspace, monkeypatch, run):
    monkeypatch.chdir(workspace)  # undone only after `run` has closed the layers
    names = {"__name__": "example"}
    for number, example in enumerate(examples(page), 1):
        exec(compile(example, f"{page.name}, example {number}", "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!https?:)([^)#\s]+)[^)]*\)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_every_parameter_and_output_is_listed(processing):
    """An algorithm's section names each one, or links to the shared group that does."""
    page = (ROOT / "docs/algorithms.md").read_text(encoding="utf-8")
    sections = {
        re.sub(r"[^\w -]", "", title).lower().replace(" ", "-"): text
        for title, text in re.findall(r"^#+ ([^\n]*)\n(.*?)(?=^#|\Z)", page, re.M | re.S)
    }

    def listed(text):
        first_cells = "".join(re.findall(r"^\| ([^|]*) \|", text, re.M))
        groups = re.findall(r"\]\(#([\w-]+)\)", first_cells)
        return set(re.findall(r"`(\w+)`", first_cells)).union(
            *(listed(sections[g]) for g in groups)
        )

    for algorithm in QgsApplication.processingRegistry().providerById("rbnc").algorithms():
        text = sections[algorithm.displayName().lower().replace(" ", "-")]
        declared = *algorithm.parameterDefinitions(), *algorithm.outputDefinitions()
        assert f"`{algorithm.id()}`" in text
        assert listed(text) == {each.name() for each in declared}, algorithm.id()
