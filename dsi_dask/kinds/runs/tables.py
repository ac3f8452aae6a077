"""The tables beside the frames: labels, input vectors and the labels' statistics."""

from dataclasses import dataclass, field
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from ...errors import BadFile
from ...files import reading
from .sheet import Sheet, read_sheet

CONTROLS = ("vx", "vy", "vz", "omega_z")
STATISTICS_FILES = {
    "means": "stats/training_output_means.csv",
    "stds": "stats/training_output_stds.csv",
}


@dataclass(frozen=True)
class FrameTable:
    """A row for each frame."""

    values: np.ndarray
    names: list[str] = field(default_factory=list)
    doubt: str | None = None
    """Why, if the rows are not as many as the frames, the fault may not be at the end."""

    def facts(self) -> dict[str, Any]:
        rows, width = self.values.shape
        return {"rows": rows, "width": width, "names": self.names, "doubt": self.doubt}


def read_labels(path: Path) -> FrameTable:
    if path.suffix.lower() == ".npy":
        return FrameTable(_read_array(path))
    sheet = read_sheet(path)
    if sheet.width not in (4, 5):
        raise BadFile(path, f"has {sheet.width} columns; labels have 4, or 5 with a time or index")
    return _from_sheet(sheet, _control_columns(sheet))


def read_vectors(path: Path) -> FrameTable:
    sheet = read_sheet(path)
    cells = {cell for row in sheet.rows for cell in row.cells}
    could_be_halves = not cells <= {"0", "1"} and not any("." in cell for cell in cells)
    named = len(sheet.header)
    if sheet.delimiter == "," and named < sheet.width <= 2 * named and could_be_halves:
        raise BadFile(
            path,
            f"the header names {named} of {sheet.width} columns, so commas may be decimal marks; "
            "name every column, or write decimal points",
        )
    has_index = sheet.header[:1] in ([""], ["unnamed: 0"])  # as pandas writes it
    return _from_sheet(sheet, list(range(has_index, sheet.width)))


def read_statistic(root: Path, which: str) -> list[float] | None:
    """The means or the stds, or None without their file."""
    path = root / STATISTICS_FILES[which]
    if not path.exists() and not path.is_symlink():
        return None
    sheet = read_sheet(path, column_of=len(CONTROLS))
    if (len(sheet.rows), sheet.width) not in ((1, 4), (4, 1)):
        shape = f"{len(sheet.rows)} × {sheet.width}"
        raise BadFile(path, f"has {shape} values; it needs 4, on one line or one to a line")
    values = sheet.numbers(_control_columns(sheet) if sheet.width > 1 else [0]).ravel().tolist()
    for control, value in zip(CONTROLS, values, strict=True):
        if which == "stds" and value <= 0:
            position = CONTROLS.index(control) + 1
            raise BadFile(path, f"value {position} ({control}) is {value:g}; it must be above 0")
    return values


def _control_columns(sheet: Sheet) -> list[int]:
    """By name where the header has the usual names; otherwise the last four."""
    columns = list(range(sheet.width))[-len(CONTROLS) :]
    if not len(CONTROLS) <= len(sheet.header) <= sheet.width:
        return columns
    named = {name: at for at, name in enumerate(sheet.header, sheet.width - len(sheet.header))}
    if set(CONTROLS) <= set(named):
        return [named[control] for control in CONTROLS]
    for control, column in zip(CONTROLS, columns, strict=True):
        if named.get(control, column) != column:
            raise BadFile(
                sheet.path,
                f"has {control} in column {named[control] + 1}, not {column + 1}; "
                f"for another order, name the columns {', '.join(CONTROLS)}",
            )
    return columns


def _from_sheet(sheet: Sheet, columns: list[int]) -> FrameTable:
    values, doubt = sheet.numbers(columns).astype(np.float32), None
    first = sheet.rows[0]
    if sheet.empty_lines:
        doubt = f"line {sheet.empty_lines[0]} has no values"
    elif not sheet.header and first.cells[columns[0] :] == list(map(str, range(len(columns)))):
        doubt = f"line {first.line} may be a header of column numbers"
    names = [sheet.header[it] for it in columns] if len(sheet.header) == sheet.width else []
    return FrameTable(values, names, doubt)


def _read_array(path: Path) -> np.ndarray:
    try:
        with reading(path):
            # Mapped, so that a header which claims too much allocates nothing.
            array = np.lib.format.open_memmap(path, mode="r")
    except (ValueError, OverflowError, SyntaxError, TokenError):
        raise BadFile(path, "not a whole NumPy array of numbers") from None
    if array.dtype.names:
        raise BadFile(
            path,
            f"holds records of {len(array.dtype.names)} named fields, as an older converter "
            "wrote them; save the labels as a plain (frames, 4) array",
        )
    if array.dtype.kind not in "fiu" or array.shape[1:] != (len(CONTROLS),) or not len(array):
        raise BadFile(path, f"holds {array.dtype} {array.shape}, not numbers of shape (frames, 4)")
    values = np.array(array, np.float64)
    for row, column in np.argwhere(~np.isfinite(values))[:1]:
        raise BadFile(path, f"the value at [{row}, {column}] is {values[row, column]}")
    return values
