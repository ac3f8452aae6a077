"""The raw Gehler-Shi and NUS-8 layouts: their labels, folds and colour checkers."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...draws import Draws
from ...errors import BadFile
from ...files import is_litter, opened, reading, text_lines
from ...imaging.inputs import number_pair
from . import packs
from .recipe import FOLDS

_PNG_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_RGB, _RGBA = 2, 6


class RawPhoto(NamedTuple):
    name: str
    illuminant: list[float]
    sources: list[str]
    part: dict[str, Any]
    """What converting it needs."""


def gehler_folds(folder: Path, black_1d: int, black_5d: int) -> list[list[RawPhoto]]:
    listing, truth = folder / "folds.mat", folder / "ground_truth.mat"
    files, split = _variables(listing, "Xfiles", "te_split")
    try:
        names = [Path(name.item()).stem for name in files["name"].ravel()]
        folds = [(fold.ravel().astype(int) - 1).tolist() for fold in split.ravel()]
    except (ValueError, TypeError, LookupError, AttributeError):
        raise BadFile(listing, "Xfiles or te_split is not as in Gehler-Shi's folds.mat") from None
    numbers = sorted(number for fold in folds for number in fold)
    if len(folds) != FOLDS or numbers != list(range(len(set(names)))):
        raise BadFile(listing, f"te_split must put images 1 to {len(names)} in 3 folds, each once")
    colours = _table(truth, "real_rgb", (len(names), 3), f"the {len(names)} images in folds.mat")
    images = _images(folder)

    def photo(name: str, colour: list[float]) -> RawPhoto:
        image = images.get(name, str(folder / "images" / f"{name}.png"))
        checker = str(folder / "coordinates" / f"{name}_macbeth.txt")
        black = black_5d if name.startswith("IMG") else black_1d
        return RawPhoto(name, colour, [image, checker], {"black": black})

    return [[photo(names[at], colours[at].tolist()) for at in fold] for fold in folds]


def cheng_folds(folder: Path, camera: str, full_range: bool) -> list[list[RawPhoto]]:
    truth = folder / "ground_truth" / f"{camera}_gt.mat"
    images = {k: v for k, v in _images(folder).items() if re.fullmatch(rf"{camera}_\d+", k)}
    counted = f"the {len(images)} {camera} images in images/"
    colours = _table(truth, "groundtruth_illuminants", (len(images), 3), counted)
    boxes = _table(truth, "CC_coords", (len(images), 4), counted)
    black, white = (
        _table(truth, name, (1, 1), "a level").item()
        for name in ("darkness_level", "saturation_level")
    )
    if not (0 <= black < white < np.inf and (abs(boxes) < 1 << 20).all()):
        raise BadFile(truth, "darkness_level, saturation_level or CC_coords is out of range")
    levels = {"black": black, "divisor": white - black if full_range else white}
    photos = {
        name: RawPhoto(name, colour.tolist(), [path], levels | {"box": box.astype(int).tolist()})
        for (name, path), colour, box in zip(images.items(), colours, boxes, strict=True)
    }
    folds = _cheng_split(folder / f"{camera}-meta.pkl", camera, list(photos))
    return [[photos[name] for name in fold] for fold in folds]


def _cheng_split(meta: Path, camera: str, names: list[str]) -> list[list[str]]:
    """The folds that the packs were made with if they are known; else ones that no seed moves."""
    if meta.exists():
        folds = packs.read_folds(meta)
        if len(folds) != FOLDS or sorted(name for fold in folds for name in fold) != sorted(names):
            raise BadFile(meta, "lists other images than images/ holds; delete it for new folds")
        return folds
    order = Draws("cheng folds", camera).permutation(len(names))
    cuts = [round(len(names) * fold / FOLDS) for fold in range(1, FOLDS)]
    return [[names[at] for at in fold] for fold in np.split(order, cuts)]


def read_checker(path: str) -> np.ndarray:
    """The outline of the colour checker, as (x, y) fractions of the image's size."""
    lines = text_lines(path)
    # Each patch has four lines too, so a file without its size line has a multiple of four.
    if len(lines) < 5 or len(lines) % 4 == 0:
        raise BadFile(
            path,
            f"{len(lines)} lines, not a size and then 4 corners for the checker and each patch",
        )
    size, *corners = np.array([number_pair(path, *line) for line in lines[:5]])
    if size.min() < 1 or abs(np.array(corners) / size).max() > 2:
        raise BadFile(path, "the first line is not the width and height that the corners lie in")
    return (np.array(corners)[[0, 1, 3, 2]] / size).astype(np.float32)


def check_headers(sources: Sequence[str]) -> None:
    with opened(sources[0]) as file:
        head = file.read(26)
    if len(head) < 26 or not head.startswith(_PNG_START):
        raise BadFile(sources[0], "not a PNG file")
    if head[24] != 16 or head[25] not in (_RGB, _RGBA):
        raise BadFile(sources[0], "not a linear colour image with 16 bits a channel")
    for checker in sources[1:]:
        read_checker(checker)


def _images(folder: Path) -> dict[str, str]:
    """The PNG files by stem, sorted."""
    with reading(folder / "images"):
        paths = [folder / "images" / name for name in sorted(os.listdir(folder / "images"))]
    wanted = (it for it in paths if it.suffix.lower() == ".png" and not is_litter(it.name))
    return {path.stem: str(path) for path in wanted}


def _variables(path: Path, *names: str) -> list[np.ndarray]:
    from scipy.io import loadmat

    with opened(path) as file:
        try:
            content = loadmat(file, variable_names=names)
        except Exception:  # SciPy has no one error for a damaged file
            raise BadFile(path, "damaged, or not a MATLAB 5 file (save it with -v7)") from None
    if missing := [name for name in names if name not in content]:
        raise BadFile(path, f"has no variable {missing[0]}")
    return [content[name] for name in names]


def _table(path: Path, name: str, shape: tuple[int, int], needed_by: str) -> np.ndarray:
    (values,) = _variables(path, name)
    if values.shape != shape or values.dtype.kind not in "uif":
        found, wanted = (" × ".join(map(str, it)) for it in (values.shape, shape))
        raise BadFile(path, f"{name} is {found}, but must be {wanted} numbers for {needed_by}")
    return values.astype(float)
