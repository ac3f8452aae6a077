"""Finding runs, and the frames in them."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ...errors import BadFile
from ...files import is_litter, normal_name, reading

LABEL_FILES = ("data_out.csv", "vectors.npy")
VECTOR_FILE = "data_in.csv"
_SIDES = {"training": "train", "validation": "val"}
_FRAME = re.compile(r"(image)?([0-9]+)\.(?:png|jpe?g)", re.IGNORECASE)


@dataclass(frozen=True)
class RunFolder:
    path: Path
    name: str
    """Its path below the root, after `extra/` for the extra root."""
    side: str | None
    """Its split, where its place decides that."""
    files: list[str]

    def file(self, *names: str) -> Path | None:
        """The first of these files that it has, in any letter case."""
        found = (file for name in names for file in self.files if file.lower() == name)
        return next((self.path / file for file in found), None)

    @property
    def labels(self) -> Path | None:
        return self.file(*LABEL_FILES)

    @property
    def has_frames(self) -> bool:
        return any(map(_FRAME.fullmatch, self.files))

    @property
    def holds_runs(self) -> bool:
        return not self.labels and any(any(self.path.glob(f"*/{it}")) for it in LABEL_FILES)

    def frames(self, rows: int | None) -> list[str]:
        """The frames' paths in order. They start at number 0 or 1, and have no gaps."""
        matches = [match for file in self.files if (match := _FRAME.fullmatch(file))]
        if not matches:
            raise BadFile(self.path, "has no frames named like 000000.png, Image1.png or 000.jpg")
        by_number: dict[int, str] = {}
        for match in matches:
            if bool(match[1]) != bool(matches[0][1]):
                raise BadFile(self.path, f"mixes two namings: {matches[0][0]} and {match[0]}")
            if (other := by_number.setdefault(int(match[2]), match[0])) != match[0]:
                raise BadFile(self.path, f"{other} and {match[0]} have the same number")
        # Bare numbers count from 1 only if the labels agree; otherwise frame 0 is lost.
        first = int(0 not in by_number and (bool(matches[0][1]) or len(by_number) == rows))
        numbers = sorted(by_number)
        gaps = [
            str(before + 1) if after == before + 2 else f"{before + 1}–{after - 1}"
            for before, after in zip([first - 1, *numbers], numbers, strict=False)
            if after > before + 1
        ]
        if gaps:
            listed = ", ".join(gaps[:8]) + (", …" if len(gaps) > 8 else "")
            raise BadFile(self.path, f"gaps in the frame numbers: {listed} missing")
        return [os.path.join(self.path, by_number[number]) for number in numbers]


def folders_in(root: Path, prefix: str = "", side: str | None = None) -> Iterator[RunFolder]:
    """Every folder that may be a run, in plain string order."""
    for name in _names(root):
        path = root / name
        if path.is_symlink() and not path.exists():
            raise BadFile(path, "a link that leads nowhere")
        if not path.is_dir():
            continue
        folder = RunFolder(path, prefix + normal_name(name), side, _names(path))
        if name.lower() in _SIDES and not folder.labels:
            yield from folders_in(path, f"{folder.name}/", side or _SIDES[name.lower()])
        else:
            yield folder


def why_no_runs(root: Path) -> BadFile:
    if RunFolder(root, "", None, _names(root)).labels:
        return BadFile(root, "is one run; give the folder that holds the runs")
    return BadFile(root, f"holds no runs, which are folders with {' or '.join(LABEL_FILES)}")


def _names(folder: Path) -> list[str]:
    with reading(folder):
        return sorted((it for it in os.listdir(folder) if not is_litter(it)), key=normal_name)
