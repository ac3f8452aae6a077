"""Folders of images with 300-W `.pts` files."""

import os
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from ...errors import BadFile, Problem
from ...files import is_litter, natural_key, normal_name, text_lines
from ...imaging.inputs import number_pair

_IMAGES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm")


def read_pts(path: str, points: int) -> np.ndarray:
    """The (K, 2) points as the file gives them: x, then y."""
    lines = text_lines(path)
    texts = [line for _, line in lines]
    if "{" not in texts or texts[-1] != "}":
        raise BadFile(path, "cut off, or not a .pts file: the points go between lines '{' and '}'")
    start = texts.index("{")
    found = np.array([number_pair(path, *line) for line in lines[start + 1 : -1]])
    declared = re.search(r"n_points\s*:\s*(\d{1,9})", " ".join(texts[:start]))
    if declared and int(declared[1]) != len(found):
        raise BadFile(path, f"n_points is {declared[1]}, but {len(found)} points follow")
    if len(found) != points:
        raise BadFile(path, f"{len(found)} points where --points is {points}")
    if np.ptp(found, axis=0).max() < 2:
        raise BadFile(path, "all points are in one place; they must be pixels, not fractions")
    return found


def refuse_turned(path: str) -> None:
    """Some labelling tools obey EXIF orientation and others ignore it, and .pts does not say."""
    # Whether the image is readable at all is for the decoder to say.
    with (
        suppress(OSError, ValueError, SyntaxError, Image.DecompressionBombError),
        Image.open(path) as image,
    ):
        # PNG's own getexif would decode all the pixels.
        if Image.Image.getexif(image).get(ExifTags.Base.Orientation) in range(2, 9):
            raise BadFile(
                path,
                "its EXIF orientation turns or mirrors it, so the points could be for either "
                "view; save it as it was labelled, without that tag",
            )


def find_pairs(folder: Path) -> tuple[dict[str, tuple[str, str]], list[Problem]]:
    """Each face's image and `.pts` file by its name below the folder, and the files left over."""
    images: dict[str, list[str]] = defaultdict(list)
    labels: dict[str, list[str]] = defaultdict(list)
    problems: list[Problem] = []
    seen = set()

    def unreadable(error: OSError) -> None:
        problems.append(Problem(error.filename, str(error.strerror)))

    for parent, folders, files in os.walk(folder, onerror=unreadable, followlinks=True):
        seen.add(os.path.realpath(parent))
        folders[:] = sorted(
            name
            for name in folders
            if not is_litter(name) and os.path.realpath(os.path.join(parent, name)) not in seen
        )
        for path in (Path(parent, name) for name in sorted(files) if not is_litter(name)):
            if (suffix := path.suffix.lower()) in (".pts", *_IMAGES):
                name = normal_name(path.relative_to(folder).with_suffix("").as_posix())
                (labels if suffix == ".pts" else images)[name].append(str(path))

    pairs = {}
    for name in sorted({*images, *labels}, key=lambda name: (natural_key(name), name)):
        first, *others = images[name] + labels[name]
        if not (images[name] and labels[name]):
            lacking = ".pts file" if images[name] else "image"
            problems.append(Problem(first, f"no {lacking} of the same name"))
        elif len(others) > 1:
            names = " and ".join(map(os.path.basename, others))
            problems.append(Problem(first, f"shares its name with {names}; keep one of each type"))
        else:
            pairs[name] = first, others[0]
    return pairs, problems
