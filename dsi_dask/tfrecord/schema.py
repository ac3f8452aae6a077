"""The fields of a sample, and how they are spread over records."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Any, Literal

import numpy as np

from ..cached import cached_property

Arrays = dict[str, np.ndarray]
"""Fields by name, with samples along the first axis."""


@dataclass(frozen=True)
class Field:
    name: str
    dtype: str
    """What readers return, such as "float32"."""
    shape: tuple[int, ...]
    """Of one sample."""
    wire: Literal["float", "int64", "bytes"]
    """The list in the `tf.train.Example`. Bytes are one string of raw little-endian values."""


@dataclass(frozen=True)
class Schema:
    fields: tuple[Field, ...]
    record_grid: tuple[int, ...] = ()
    """Leading axes of every field that are written as consecutive records."""

    @cached_property
    def records_per_sample(self) -> int:
        return prod(self.record_grid)

    def record_shape(self, field: Field) -> tuple[int, ...]:
        return field.shape[len(self.record_grid) :]

    def to_json(self) -> dict[str, Any]:
        return {"fields": [vars(field) for field in self.fields], "record_grid": self.record_grid}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Schema:
        fields = tuple(Field(**it | {"shape": tuple(it["shape"])}) for it in data["fields"])
        return cls(fields, tuple(data["record_grid"]))
