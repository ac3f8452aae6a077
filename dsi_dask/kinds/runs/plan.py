"""The plan of a flight-run dataset, and the rendering of its records."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from ...buffers import recycled
from ...errors import Problem
from ...kind import Arrays, Field, Plan, Runner, SampleSet, Section, Store, Table
from ...table import take
from . import flights
from .normalise import scaling
from .recipe import Runs
from .sequences import span
from .sides import MASK, Side
from .stored import StoredRun, copy_images, stored_runs
from .tables import CONTROLS

SPLITS = ("train", "val")


class RunsPlan(Plan):
    def __init__(self, recipe: Runs, store: Store, runner: Runner) -> None:
        data = store.inventory.data
        self.recipe, self.runs = recipe, stored_runs(store)
        names, sides = [run.name for run in self.runs], [run.side for run in self.runs]
        self.places = flights.place(names, sides, recipe.validation_ratio)
        self.scaling = scaling(recipe, data["statistics"], self.runs_in("train"), runner)
        self._fields = [Field("input_image", "uint8", (*data["size"], 3), "bytes")]
        if data["vector_width"]:
            self._fields.append(Field("input_vector", "float32", (data["vector_width"],), "float"))
        self._fields.append(Field("label", "float64", (len(CONTROLS),), "bytes"))

        self.skipped, used = [], []
        for run, place in zip(self.runs, self.places, strict=True):
            if reason := self._why_unused(run, place):
                self.skipped.append(Problem(run.name, reason))
            else:
                used.append((run, place))
        self.sides = {
            split: Side(split, [run for run, _ in its], [at.flight for _, at in its], recipe)
            for split in SPLITS
            if (its := [(run, place) for run, place in used if place.split == split])
        }
        self.sets = [side.sample_set(self._fields) for side in self.sides.values()]
        self.summary = self._summary()

    def runs_in(self, split: str) -> list[StoredRun]:
        """Those too short for a sample included."""
        return [run for run, at in zip(self.runs, self.places, strict=True) if at.split == split]

    def _why_unused(self, run: StoredRun, place: flights.Placed) -> str | None:
        needed = span(self.recipe.seq_len, self.recipe.stride)
        if place.split is None:
            return f"is part of the flight {place.flight}, which is in val"
        if self.recipe.mode != "lanes" and run.length < needed:
            return f"has {run.length} frames, and a window reaches over {needed}"
        return None

    def _summary(self) -> dict[str, Any]:
        summary: dict[str, Any] = {split: side.counts() for split, side in self.sides.items()}
        summary |= {f"no_{it}": self._why_empty(it) for it in SPLITS if it not in self.sides}
        summary |= {f"{it}_runs": [run.name for run in self.runs_in(it)] for it in SPLITS}
        if cut := [run.name for run in self.runs if run.surplus]:
            summary["cut_to_shorter"] = cut
        return summary | {"normalisation": asdict(self.scaling)}

    def _why_empty(self, split: str) -> str:
        ratio = self.recipe.validation_ratio
        free = {at.flight for run, at in zip(self.runs, self.places, strict=True) if not run.side}
        if self.runs_in(split):
            return "its runs are too short for a window"
        if not free or split == "train":
            return "the root has no usable runs for it"
        if not ratio:
            return "the validation ratio is 0"
        needed = flights.flights_needed(ratio)
        return (
            f"a validation ratio of {ratio:g} needs {needed} flights, and the root has {len(free)}"
        )

    def table(self, of: SampleSet, start: int, stop: int) -> Table:
        side = self.sides[of.split]
        if of.window:
            return side.frame_table(start, stop)
        return take(side.sample_table(), slice(start * of.batch_rows, stop * of.batch_rows))

    def windows(self, of: SampleSet) -> Table:
        return self.sides[of.split].window_table()

    def render(self, of: SampleSet, rows: Table) -> Arrays:
        runs, run, frames = self.sides[of.split].runs, rows["run"].codes, rows["frame"]
        real = np.ones(len(run), bool)
        if not of.window:
            steps = np.arange(self.recipe.seq_len)
            run, frames = np.broadcast_arrays(
                run[:, None], frames[:, None] + steps * self.recipe.stride
            )
            real = steps < rows["steps"][:, None]
        elif len(run) and run.min() == run.max():  # as in most of a build, which then needs no copy
            return {"input_image": runs[run[0]].images(frames)} | self._rows(runs[run[0]], frames)
        arrays = {it.name: recycled((*real.shape, *it.shape), it.dtype) for it in self._fields}
        for values in arrays.values():
            values[~real] = 0
        if real.any():
            images = arrays["input_image"].reshape(-1, *self._fields[0].shape)
            copy_images(runs, run[real], frames[real], images, np.flatnonzero(real))
        for number in set(run[real].tolist()):
            its = real & (run == number)
            for name, values in self._rows(runs[number], frames[its]).items():
                arrays[name][its] = values
        return arrays | ({MASK: real} if self.recipe.mode == "lanes" and not of.window else {})

    def _rows(self, run: StoredRun, frames: np.ndarray) -> Arrays:
        arrays = {"label": self.scaling(run.labels.take(frames))}
        return arrays | ({"input_vector": run.vectors.take(frames)} if run.vectors else {})

    def sections(self, store: Store, run: Runner) -> Sequence[Section]:
        from .figures import sections

        return sections(self, run)
