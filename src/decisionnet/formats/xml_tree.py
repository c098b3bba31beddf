"""XML as elements that know their lines, and what the XML formats share."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any
from xml.etree import ElementTree

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from decisionnet.errors import Fault, ModelError
from decisionnet.formats.document import MOST_DEPTH, TOO_DEEP

# Older versions of pyAgrum wrote comments with one dash.
_BROKEN_COMMENT = re.compile(r"<!- [^<>\n]*->")


class Element(ElementTree.Element):
    line = 0

    def words(self, tag: str) -> list[str]:
        return self.findtext(tag, "").split()

    def line_of(self, tag: str) -> int:
        return getattr(self.find(tag), "line", self.line)


class _Builder(ElementTree.TreeBuilder):
    parser: Any
    depth = 0

    def start(self, tag: str, attributes: dict[str, str], /) -> ElementTree.Element:
        element: Any = super().start(tag.rpartition("}")[2], attributes)
        element.line = self.parser.CurrentLineNumber
        self.depth += 1
        if self.depth > MOST_DEPTH:
            raise ModelError(Fault(TOO_DEEP, line=element.line))
        return element  # type: ignore[no-any-return]

    def end(self, tag: str, /) -> ElementTree.Element:
        self.depth -= 1
        return super().end(tag.rpartition("}")[2])


def read_xml(text: str) -> Any:
    """Return the root ``Element``. A DOCTYPE is fine, but entities are refused."""
    builder = _Builder(element_factory=Element)
    parser: Any = DefusedXMLParser(target=builder)
    builder.parser = parser.parser
    try:
        parser.feed(_BROKEN_COMMENT.sub("", text))
        return parser.close()
    except ElementTree.ParseError as error:
        message = f"this is not well-formed XML: {str(error).split(':')[0]}."
        raise ModelError(Fault(message, line=error.position[0])) from None
    except DefusedXmlException:
        message = "it declares XML entities, which can expand without limit. Write them out."
        raise ModelError(Fault(message, line=builder.parser.CurrentLineNumber)) from None


def not_understood(
    element: Any, node: str | None, once: Sequence[str], many: Sequence[str]
) -> list[Fault]:
    """Faults for what a reader would pass over. Children in ``once`` hold only text."""
    faults = []
    seen = set()
    for child in element:
        if child.tag in once and child.tag in seen:
            message = f"<{child.tag}> appears twice. Put it all in one."
        elif child.tag in once and (len(child) or child.attrib):
            message = f"<{child.tag}> can hold only text, with no attributes."
        elif child.tag not in once and child.tag not in many:
            message = f"<{child.tag}> is not understood, and may change the answer."
        else:
            seen.add(child.tag)
            continue
        faults.append(Fault(message, node, line=child.line))
    return faults
