"""Tables of numbers in CSV files, as programs and spreadsheets save them."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...errors import BadFile
from ...files import reading

# Spreadsheets write failed cells as #N/A or #DIV/0!, and those must not pass for comments.
_COMMENT = re.compile(r"#(?!N/A|NV\b|[A-Z/0]+[!?]).*")
_NUMBER = re.compile(r"[-+]?(?:[0-9]++[.,]?[0-9]*+|[.,][0-9]++)(?:[eE][-+]?[0-9]++)?")
_MEANT_AS_NUMBER = re.compile(r"\W*([0-9]|(nan|inf|infinity|n/?a|null|none)$)|#", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_UNIT = re.compile(r"\s*[(\[].*")
_LARGEST = float(np.finfo(np.float32).max)


class Row(NamedTuple):
    line: int
    cells: list[str]
    """Without the empty ones at the end."""
    padded: bool = False
    """Whether there were such, on a line that is not blank."""

    @property
    def names(self) -> list[str]:
        """The cells as column names, without a unit in brackets."""
        return [_UNIT.sub("", cell).lower() or cell for cell in self.cells]

    @property
    def is_names(self) -> bool:
        """Unlike most titles and rows of units."""
        names = [name for name in self.names if name]
        return len(set(names)) == len(names) and all(map(str.isidentifier, names))

    @property
    def is_text(self) -> bool:
        if any(map(_MEANT_AS_NUMBER.match, self.cells)):
            return False
        return any(map(str.isalpha, "".join(self.cells)))


@dataclass(frozen=True)
class Sheet:
    """The rows below any title and header, all of one width."""

    path: Path
    delimiter: str
    header: list[str]
    """The names of the columns, in lower case."""
    rows: list[Row]
    empty_lines: list[int]
    """Rows without values above the last, which may stand for missing values."""

    @property
    def width(self) -> int:
        return len(self.rows[0].cells)

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        """These columns as float64, every value finite even as float32."""
        values = np.empty((len(self.rows), len(columns)))
        marked: dict[str, list[tuple[int, int, str]]] = {".": [], ",": []}
        for position, (line, cells, _) in enumerate(self.rows):
            for place, column in enumerate(columns):
                cell = cells[column]
                if not _NUMBER.fullmatch(cell):
                    raise self._bad(line, column, cell, "is not a number")
                values[position, place] = value = float(cell.replace(",", "."))
                if abs(value) > _LARGEST:
                    raise self._bad(line, column, cell, "is too large")
                if "." in cell or "," in cell:
                    marked["." if "." in cell else ","].append((line, column, cell))
        points, commas = marked["."], marked[","]
        if points and commas:
            rare = min(commas, points, key=len)[0]
            raise self._bad(*rare, "is ambiguous: the file has both decimal points and commas")
        if commas and self.delimiter != ";" and all(_THOUSANDS.fullmatch(it[2]) for it in commas):
            raise self._bad(*commas[0], "is ambiguous: write decimal points and no separators")
        return values

    def _bad(self, line: int, column: int, cell: str, fault: str) -> BadFile:
        what = f"{cell[:40]!r} {fault}" if cell else "the cell is empty"
        return BadFile(self.path, f"line {line}, column {column + 1}: {what}")


def read_sheet(path: Path, *, column_of: int | None = None) -> Sheet:
    """`column_of` says that so many lines of numbers are one column, whatever commas they hold."""
    with reading(path):
        # Only titles and names can be other than ASCII, so their encoding does not matter.
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise BadFile(path, "not UTF-8 text; save it as CSV in UTF-8")
    lines = _COMMENT.sub("", text).replace("−", "-").split("\n")
    delimiter = _delimiter(lines, column_of)
    rows = _split(path, lines, delimiter)
    filled = [row for row in rows if row.cells]
    widths = Counter(len(row.cells) for row in filled if not row.is_text)
    if not widths:
        raise BadFile(path, "has no rows of numbers")
    width = max(widths, key=lambda it: (widths[it], it))
    start = _first_data_row(filled, width)
    body = filled[start:]
    top = _header(filled[:start], _comments(path, text, body[0].line, delimiter), width)
    header = top.names
    if len(header) > width and body[0].padded:
        raise BadFile(path, f"column {width + 1} ({header[width][:40]}) has no values")
    for line, cells, _ in body:
        if len(cells) != width:
            raise BadFile(path, _ragged(line, cells, width))
    # A table need not start in the sheet's first column.
    margin = min(_indent(cells) for cells in (header, *(row.cells for row in body)) if cells)
    # A word such as "error" in every cell of a first row passes for a heading.
    failed = [it.line for it in filled[:start] if it.cells == it.cells[:1] * max(width, 2)]
    empty = [line for line, cells, padded in rows if not cells and (padded or width == 1)]
    return Sheet(
        path,
        delimiter,
        header[margin:],
        [Row(line, cells[margin:]) for line, cells, _ in body],
        [line for line in failed + empty if top.line < line < body[-1].line],
    )


def _comments(path: Path, text: str, before: int, delimiter: str) -> list[Row]:
    """The comments above a line, since NumPy writes its header as one."""
    lines = text.split("\n", before)[: before - 1]
    return _split(path, [it[1:] if it.startswith("#") else "" for it in lines], delimiter)


def _header(headings: Sequence[Row], comments: Sequence[Row], width: int) -> Row:
    """The last row that names every column or, failing that, the last heading."""
    named = [row for row in (*comments, *headings) if len(row.cells) == width and row.is_names]
    return (named or headings or [Row(0, [])])[-1]


def _delimiter(lines: Sequence[str], column_of: int | None) -> str:
    """The one that most lines with digits use. A comma may be a decimal mark, so it comes last."""

    def of_line(line: str) -> str:
        line = line.strip().replace(",\t", ",")
        return next((it for it in ";\t|, " if it in line), ";")

    if sum(bool(_NUMBER.fullmatch(line.strip())) for line in lines) == column_of:
        return ";"
    votes = Counter(of_line(line) for line in reversed(lines) if re.search("[0-9]", line))
    return max(votes, key=votes.__getitem__, default=",")


def _split(path: Path, lines: Sequence[str], delimiter: str) -> list[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    rows = []
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            padded = len(cells) > 1 and not cells[-1]
            while cells and not cells[-1]:
                cells.pop()
            rows.append(Row(reader.line_num, cells, padded))
    except csv.Error as error:
        raise BadFile(path, f"line {reader.line_num}: {error}") from None
    return rows


def _first_data_row(rows: Sequence[Row], width: int) -> int:
    """Only a row without any number ends the titles, so a faulty first row is never dropped."""
    first = next(at for at, row in enumerate(rows) if len(row.cells) == width and not row.is_text)
    return max((at + 1 for at in range(first) if rows[at].is_text), default=0)


def _ragged(line: int, cells: Sequence[str], width: int) -> str:
    if len(cells) < width:
        return f"line {line}, column {len(cells) + 1}: no value, but other rows have {width}"
    return f"line {line} has {len(cells)} values, but other rows have {width}"


def _indent(cells: Sequence[str]) -> int:
    return next(at for at, cell in enumerate(cells) if cell)
