"""Finds a workbook's formulas that were never calculated. They would be read as missing, or as 0."""

import io
import re
import zipfile
from xml.etree import ElementTree

from clinfw.core.errors import InputError

WORKBOOK, LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
FORMULA = re.compile(rb"<(?:\w+:)?f[\s>/]")
CELL_WITH_FORMULA = re.compile(
    rb"<(?:\w+:)?c\b(?P<attributes>[^<>]*)>\s*<(?:\w+:)?f\b[^<>]*(?:/>|>[^<]*</[^<>]*>)"
    rb"\s*(?:<(?:\w+:)?(?:v|is)\b[^<>]*(?P<saved>>)(?P<value>[^<]*))?"
)


def refuse_uncalculated(raw: bytes, sheet: str, title: str) -> None:
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        parts = {name.lower(): name for name in archive.namelist()}
        sheets = (
            name for key, name in parts.items() if key.startswith("xl/") and key.endswith(".xml") and "sheet" in key
        )
        if not any(FORMULA.search(archive.read(name)) for name in sheets):
            return
        try:
            workbook, links = (ElementTree.fromstring(archive.read(parts[key]).strip()) for key in (WORKBOOK, LINKS))
            content = archive.read(parts[_part(workbook, links, sheet).lower()])
        except (ElementTree.ParseError, KeyError, StopIteration):
            raise InputError(
                f"{title} has formulas, and is malformed. Save it again from a spreadsheet program."
            ) from None
    # Libraries that write workbooks cannot calculate. They leave it to the spreadsheet, and some save a 0 meanwhile.
    pending = any(
        node.get("fullCalcOnLoad") in ("1", "true") or node.get("calcOnSave") in ("0", "false")
        for node in workbook.iterfind("{*}calcPr")
    )
    zeros, calculated = dict[bytes, bytes](), set[bytes]()
    for cell in CELL_WITH_FORMULA.finditer(content):
        place = re.search(rb"""\br=["']([A-Z]+)\d+""", cell["attributes"])
        column, address = (place[1], place[0][3:]) if place else (b"", b"")
        is_text = re.search(rb"""\bt=["'](str|inlineStr)""", cell["attributes"])  # "" is a result
        if not (cell["value"] or (cell["saved"] and is_text)):
            raise _refusal(title, address)
        if cell["value"] == b"0" and pending:
            zeros.setdefault(column, address)
        else:
            calculated.add(column)
    for column, address in zeros.items():
        if column not in calculated:
            raise _refusal(title, address)


def _part(workbook: ElementTree.Element, links: ElementTree.Element, sheet: str) -> str:
    """The name of the sheet's file in the archive."""
    entry = next(node for node in workbook.iterfind("{*}sheets/{*}sheet") if node.get("name") == sheet)
    link = next(value for key, value in entry.items() if key.endswith("}id"))
    target = next(node.attrib["Target"] for node in links if node.get("Id") == link)
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _refusal(title: str, address: bytes) -> InputError:
    cell = f"the cell {address.decode()}" if address else "a cell"
    return InputError(
        f"In {title}, {cell} holds a formula with no saved value. Open the workbook in a spreadsheet program, "
        "let it calculate, and save it again."
    )
