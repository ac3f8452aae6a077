"""The inputs as units: runs of a RecordIO file's records, or single images of a folder."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...errors import BadFile, BadInput, Problem, UsageError
from ...files import normal_name, opened
from ...imaging.inputs import require_as_ingested, stamp
from ...kind import Inventory, Store, Unit
from . import pts, recordio

if TYPE_CHECKING:
    from .recipe import Landmarks

UNIT_RECORDS = 64
_MOST_KEYS = 10


@dataclass
class _Found:
    units: list[Unit] = field(default_factory=list)
    rows: dict[str, int] = field(default_factory=dict)
    """For each record, in their order, its position among the faces of the units."""
    problems: list[Problem] = field(default_factory=list)
    memory: Any = None
    """What spares the next scan from opening an unchanged file."""


def scan(recipe: Landmarks, store: Store) -> Inventory:
    reading = {
        "points": recipe.points,
        "xfirst": bool(recipe.xfirst),
        "pts_origin": recipe.pts_origin,
    }
    if not recipe.has_inputs:
        given = store.last_given()
        # Points are stored as given, and a wrong order only shows after they are ingested.
        chosen = {} if recipe.xfirst is None else {"xfirst": recipe.xfirst}
        require_as_ingested(reading, given.data["reading"] | chosen)
        return replace(given, data=given.data | {"reading": reading})
    units, problems, memory = [], [], {}
    sources: list[dict[str, Any]] = []
    for path, name in _names([*recipe.train, *recipe.test]).items():
        try:
            scanner = _scan_folder if path.is_dir() else _scan_records
            found = scanner(recipe, store, path, name)
        except BadFile as error:
            found = _Found(problems=[error.problem])
        units += found.units
        problems += found.problems
        memory[name] = found.memory
        if found.units:
            splits = [split for split in ("train", "test") if path in getattr(recipe, split)]
            source = {"name": name, "splits": splits, "units": [unit.key for unit in found.units]}
            sources.append(source | {"records": [*found.rows], "rows": [*found.rows.values()]})
    skipped = recipe.tolerate(problems)
    for split in ("train", "test"):
        if getattr(recipe, split) and not any(split in source["splits"] for source in sources):
            raise BadInput(problems, f"That leaves the {split} inputs without a usable face.")
    return Inventory(units, {"reading": reading, "sources": sources}, memory, skipped)


def _names(paths: Sequence[Path]) -> dict[Path, str]:
    """Each input's own name, with as many of its parents as tell it from the others."""
    parts = {}
    for path in paths:
        plain = normal_name(os.path.normpath(path))
        plain = plain if path.is_dir() else os.path.splitext(plain)[0]
        parts[path] = re.sub(r"[^\w./-]", "_", plain).split("/")[1:]
    names = {}
    for path, own in parts.items():
        others = [it for other, it in parts.items() if other != path]
        if own in others:
            raise UsageError(f"{path} and another input would share the name {own[-1]}; rename one")
        depth = 1
        while any(it[-depth:] == own[-depth:] for it in others):
            depth += 1
        names[path] = "_".join(own[-depth:])
    if len(set(names.values())) < len(names):
        raise UsageError(f"the inputs would be named {', '.join(names.values())}; rename one")
    return dict(sorted(names.items(), key=lambda item: item[1]))


def _scan_folder(recipe: Landmarks, store: Store, folder: Path, name: str) -> _Found:
    pairs, problems = pts.find_pairs(folder)
    if not pairs:
        raise BadFile(folder, "holds no image with a .pts file; for RecordIO, name the .rec file")
    found = _Found(problems=problems)
    for record, files in pairs.items():
        unit = Unit(f"{name}/{record}", files, {"points": recipe.points})
        try:
            if unit.key in store.failed:
                raise BadFile(*store.failed[unit.key])
            if not store.current(unit):
                pts.read_pts(files[1], recipe.points)
                pts.refuse_turned(files[0])
        except BadFile as error:
            found.problems.append(error.problem)
        else:
            found.rows[record] = len(found.units)
            found.units.append(unit)
    return found


def _scan_records(recipe: Landmarks, store: Store, path: Path, name: str) -> _Found:
    found = _Found()
    offsets, end = _locate(store, path, name, found)
    starts = sorted(set(offsets.values()))
    ends = dict(zip(starts, [*starts[1:], end], strict=True))
    faults: dict[int, str] = {}

    def units(key: str, run: list[int]) -> Iterator[Unit]:
        """One unit for a sound run; else one for each record, so that only the bad ones go."""
        part = {"points": recipe.points, "offsets": [offset - run[0] for offset in run]}
        span = run[0], max(0, min(end, ends[run[-1]]) - run[0])
        unit = Unit(key, [str(path)], part, span, name=name)
        if (fault := _fault(store, unit)) is None:
            yield unit
        elif len(run) == 1:
            faults[run[0]] = fault
        else:
            for position, offset in enumerate(run):
                yield from units(f"{key}/{position}", [offset])

    for first in range(0, len(starts), UNIT_RECORDS):
        found.units += units(f"{name}/{first}", starts[first : first + UNIT_RECORDS])
    row = {offset: at for at, offset in enumerate(it for it in starts if it not in faults)}
    found.rows = {str(key): row[offset] for key, offset in offsets.items() if offset in row}
    reasons = {key: faults[offset] for key, offset in offsets.items() if offset in faults}
    found.problems += record_problems(path, reasons, brief=not recipe.skip_bad)
    return found


def _locate(store: Store, path: Path, name: str, found: _Found) -> tuple[dict[int, int], int]:
    """The offset of each key, and the file's size."""
    now, index = stamp(path), path.with_suffix(".idx")
    known = store.previous and store.previous.memory.get(name)
    if not known or known["stamp"] != now:
        with opened(path) as file:
            if file.read(4) != recordio.MAGIC:
                raise BadFile(path, "not a RecordIO file; give a .rec file or a folder of images")
        known = {"stamp": now}
    found.memory, size = known, path.stat().st_size
    if index.exists():
        return recordio.read_index(index), size
    if "offsets" in known:
        return dict(known["offsets"]), size

    ids: dict[int, Any] = {}
    try:
        with opened(path) as file:
            for offset, number in recordio.RecordFile(file).walk():
                ids[offset] = number
    except BadFile as error:
        if not ids:
            raise
        found.problems.append(error.problem)
    # Writers put either the key or nothing in a record's id.
    keys = ids.values() if len(set(ids.values()) - {None}) == len(ids) else range(len(ids))
    offsets = dict(zip(keys, ids, strict=True))
    if not found.problems:
        found.memory = known | {"offsets": list(offsets.items())}
    return offsets, size


def _fault(store: Store, unit: Unit) -> str | None:
    """What decoding or the headers show to be wrong with a run of records."""
    if unit.key in store.failed:
        return store.failed[unit.key].reason
    if store.current(unit):
        return None
    assert unit.span
    points = unit.part["points"]
    try:
        with opened(unit.sources[0]) as file:
            records = recordio.RecordFile(file, sum(unit.span))
            for offset in unit.part["offsets"]:
                head = records.read(unit.span[0] + offset, recordio.labels_size(points))
                recordio.landmarks(head, points, file.name)
    except BadFile as error:
        return error.problem.reason
    return None


def record_problems(source: object, reasons: Mapping[Any, str], *, brief: bool) -> list[Problem]:
    """A problem for each record. If `brief`, many with the same reason become one."""
    keys = defaultdict(list)
    for key, reason in reasons.items():
        keys[reason].append(key)
    problems = []
    for reason, its in keys.items():
        if brief and len(its) > _MOST_KEYS:
            some = ", ".join(map(str, its[:_MOST_KEYS]))
            problems.append(Problem(str(source), f"{len(its):,} records ({some}, …): {reason}"))
        else:
            problems += [Problem(str(source), f"record {key}: {reason}") for key in its]
    return problems
