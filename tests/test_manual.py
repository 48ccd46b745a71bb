"""The manual: its examples run, its links lead somewhere, and it lists every parameter."""

import re

import pytest
from checkout import ROOT
from qgis.core import QgsApplication, QgsProcessingParameterDefinition

PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_examples_run(page, workspace, monkeypatch, run):
    monkeypatch.chdir(workspace)  # undone only after `run` has closed the layers
    names = {"__name__": "example"}
    for number, example in enumerate(examples(page), 1):
        exec(compile(example, f"{page.name}, example {number}", "exec"), names)


def sections_of(page):
    """The text under each heading, by its anchor."""
    found = re.findall(r"^#+ ([^\n]*)\n(.*?)(?=^#|\Z)", page.read_text("utf-8"), re.M | re.S)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-"): text for title, text in found}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in sections_of(target), f"{file}#{anchor}"


def test_every_parameter_and_output_is_listed(processing):
    """An algorithm's section names each one, or links to the shared group that does."""
    sections = sections_of(ROOT / "docs/algorithms.md")

    def listed(text, name=r"`(\w+)`"):
        first_cells = " ".join(re.findall(r"^\| ([^|]*) \|", text, re.M))
        groups = re.findall(r"\]\(#([\w-]+)\)", first_cells)
        return set(re.findall(name, first_cells)).union(
            *(listed(sections[g], name) for g in groups)
        )

    for algorithm in QgsApplication.processingRegistry().providerById("rbnc").algorithms():
        text = sections[algorithm.displayName().lower().replace(" ", "-")]
        declared = *algorithm.parameterDefinitions(), *algorithm.outputDefinitions()
        assert f"`{algorithm.id()}`" in text
        assert listed(text) == {each.name() for each in declared}, algorithm.id()
        optional = QgsProcessingParameterDefinition.Flag.FlagOptional
        bare = [each for each in algorithm.parameterDefinitions() if each.defaultValue() is None]
        required = {each.name() for each in bare if not each.flags() & optional}
        assert listed(text, r"\*\*`(\w+)`\*\*") == required, algorithm.id()
