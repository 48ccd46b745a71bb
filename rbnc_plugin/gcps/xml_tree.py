"""XML through GDAL's own parser, which expands no entities and fetches nothing."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from osgeo import gdal

from ..base.errors import RbncError
from ..runtime.gdal_state import gdal_errors


@dataclass(frozen=True)
class Element:
    """As in GDAL, names match in any case, and an attribute is like a child that holds text."""

    node: list[Any]  # its kind, its name, then its children

    @classmethod
    def parse(cls, text: str) -> Element:
        """The document, whose child is the root element."""
        # GDAL may quote half a letter in its error, which the bindings of 3.6 cannot pass on.
        plain = text.replace("\0", " ").encode("ascii", "xmlcharrefreplace").decode()
        with gdal_errors("Its XML is damaged or cut short"):
            node = gdal.ParseXMLString(plain)
        if not node:
            raise RbncError("Its XML is damaged or cut short.")
        return cls([gdal.CXT_Element, "", node] if node[1] else node)

    def all(self, *path: str) -> list[Element]:
        """The children with the first name, their children with the second, and so on."""
        nodes = [self.node]
        for name in map(str.lower, path):
            nodes = [
                child
                for node in nodes
                for child in node[2:]
                if child[0] in (gdal.CXT_Element, gdal.CXT_Attribute) and child[1].lower() == name
            ]
        return [Element(node) for node in nodes]

    def text(self, *path: str) -> str:
        """The text of the first of `all`; nothing if there is none."""
        for element in self.all(*path):
            return "".join(child[1] for child in element.node[2:] if child[0] == gdal.CXT_Text)
        return ""
