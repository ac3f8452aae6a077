"""Which samples go to validation. A sample's identity is its movie, frame and target."""

import json
from fractions import Fraction
from pathlib import Path

import numpy as np

from ...draws import Draws
from ...errors import BadFile, Problem
from ...files import read_text

SPLIT_FILE = "splitdata.json"
Lists = list[list[list[int]]]
"""The identities for training, then those for validation."""

_PARTS = ("movie", "frame", "target")
# The parts of an identity that samples share if they must stay together. Patches of two animals
# in one frame can show each other, so a frame is split as a whole.
_TOGETHER = {"frame": [0, 1], "trx": [0, 2], "movie": [0], "predefined": [0, 1, 2], "none": [0]}


def draw(identity: np.ndarray, mode: str, ratio: float, seed: int) -> np.ndarray:
    """True for validation. Apart from `movie`, new labels never move the old ones."""
    if mode == "none":
        return np.zeros(len(identity), bool)
    chance = Draws(seed, "split", mode).uniform
    if mode != "movie":
        return chance(*identity[:, _TOGETHER[mode]].T) < ratio
    movies = np.unique(identity[:, 0])
    count = int(len(movies) * Fraction(str(ratio)))  # 100 × 0.29 is below 29 in floats
    return np.isin(identity[:, 0], movies[np.argsort(chance(movies))[:count]])


def look_up(identity: np.ndarray, lists: Lists) -> tuple[np.ndarray, list[Problem]]:
    """True for the samples in the second list; and the listed identities that match none."""
    ours, validation = list(map(tuple, identity.tolist())), set(map(tuple, lists[1]))
    unmatched = sorted(validation.union(map(tuple, lists[0])).difference(ours))
    problems = [Problem(f"{list(it)} in the split file", "matches no sample") for it in unmatched]
    return np.array([it in validation for it in ours], bool), problems


def groups(identity: np.ndarray, mode: str) -> np.ndarray:
    form = " ".join(f"{_PARTS[part]} {{{part}}}" for part in _TOGETHER[mode])
    return np.array([form.format(*it) for it in identity.tolist()], str)


def dump(identity: np.ndarray, validation: np.ndarray) -> bytes:
    return json.dumps([identity[~validation].tolist(), identity[validation].tolist()]).encode()


def read_split_file(path: Path) -> Lists:
    try:
        lists = json.loads(read_text(path))
    except ValueError as error:
        raise BadFile(path, f"not valid JSON: {error}") from None
    if not (isinstance(lists, list) and [type(it) for it in lists] == [list, list]):
        raise BadFile(path, "it must hold two lists, for training and for validation")
    training, validation = ({_identity(path, entry) for entry in it} for it in lists)
    if both := training & validation:
        raise BadFile(path, f"{list(min(both))} is in both lists")
    return [sorted(map(list, it)) for it in (training, validation)]


def _identity(path: Path, entry: object) -> tuple[int, ...]:
    whole = isinstance(entry, list) and [type(it) in (int, float) and it % 1 == 0 for it in entry]
    if not isinstance(entry, list) or whole != [True] * 3:
        raise BadFile(path, f"{json.dumps(entry)[:60]} is not [movie, frame, target]")
    return tuple(map(int, entry))
