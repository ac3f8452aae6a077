"""Fixed-size `tf.train.Example` records, filled and read by NumPy many at a time.

All records of a schema share one layout, so a record's offset is arithmetic. Integers keep that
true by always taking ten bytes, a padded varint that protobuf parsers accept.
"""

from functools import cache
from math import prod

import numpy as np

from ..buffers import recycled
from ..crc import all_whole, crc_rows
from .framing import HEAD, TAIL, head, masked, unmasked
from .schema import Arrays, Field, Schema

_VARINT_SHIFTS = np.arange(0, 64, 7, dtype=np.uint64)
_CONTINUES = np.array([0x80] * 9 + [0], np.uint8)
_LIST_NUMBER = {"bytes": 1, "float": 2, "int64": 3}


def _opening(number: int, length: int) -> bytes:
    """The start of a length-delimited protobuf field."""
    data = bytearray([number << 3 | 2])
    while length > 0x7F:
        data.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*data, length])


def _feature_opening(field: Field, size: int) -> bytes:
    """Everything of a feature's map entry that precedes its `size` bytes of values."""
    opening = _opening(1, size)
    opening = _opening(_LIST_NUMBER[field.wire], len(opening) + size) + opening
    name = field.name.encode()
    opening = _opening(1, len(name)) + name + _opening(2, len(opening) + size) + opening
    return _opening(1, len(opening) + size) + opening


@cache
def _wire_dtype(wire: str, dtype: str) -> np.dtype:
    return np.dtype("<f4" if wire == "float" else dtype).newbyteorder("<")


class Template:
    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        features, places = b"", {}
        for field in schema.fields:
            each = (
                len(_VARINT_SHIFTS)
                if field.wire == "int64"
                else _wire_dtype(field.wire, field.dtype).itemsize
            )
            size = each * prod(schema.record_shape(field))
            features += _feature_opening(field, size) + bytes(size)
            places[field.name] = (len(features) - size, len(features))
        opening = _opening(1, len(features))
        opening = head(len(opening) + len(features)) + opening
        self._places = {
            name: slice(a + len(opening), b + len(opening)) for name, (a, b) in places.items()
        }
        self._blank = np.frombuffer(opening + features + bytes(TAIL), np.uint8)
        self.record_bytes = len(self._blank)
        self.sample_bytes = self.record_bytes * schema.records_per_sample

    def blank(self, samples: int) -> np.ndarray:
        """Room for samples, a row each, to pass to `encode` as often as needed."""
        return np.tile(self._blank, (samples, self.schema.records_per_sample))

    def encode(self, arrays: Arrays, samples: np.ndarray) -> None:
        records = samples.reshape(-1, self.record_bytes)
        for field in self.schema.fields:
            values = arrays[field.name]
            if values.shape != (len(samples), *field.shape) or values.dtype != field.dtype:
                raise ValueError(f"{values.dtype}{values.shape} is not {len(samples)} of {field}")
            if field.wire == "int64":
                whole = values.astype(np.int64).view(np.uint64)[..., None]
                values = (whole >> _VARINT_SHIFTS).astype(np.uint8) & 0x7F | _CONTINUES
            self._values(records, field)[...] = values
        self._tails(records)[:] = masked(crc_rows(records[:, HEAD:-TAIL]))

    def room(self, samples: int) -> Arrays:
        """Arrays to `decode` into."""
        return {it.name: recycled((samples, *it.shape), it.dtype) for it in self.schema.fields}

    def decode(self, samples: np.ndarray, into: Arrays | None = None, start: int = 0) -> Arrays:
        records, arrays = samples.reshape(-1, self.record_bytes), into or self.room(len(samples))
        for field in self.schema.fields:
            values = self._values(records, field)
            if field.wire == "int64":
                parts = (values & 0x7F).astype(np.uint64) << _VARINT_SHIFTS
                values = np.bitwise_or.reduce(parts, axis=-1).view(np.int64)
            arrays[field.name][start : start + len(samples)] = values
        return arrays

    def damaged(self, samples: np.ndarray) -> np.ndarray:
        """The numbers of the records whose length or CRC is wrong."""
        records = samples.reshape(-1, self.record_bytes)
        if self._all_whole(records):
            return np.empty(0, int)
        wrong = self._tails(records) != masked(crc_rows(records[:, HEAD:-TAIL]))
        wrong |= records[:, :HEAD].view(f"V{HEAD}")[:, 0] != self._blank[:HEAD].view(f"V{HEAD}")
        return np.flatnonzero(wrong)

    def _all_whole(self, records: np.ndarray) -> bool:
        tails = self._tails(records)
        stored = tails.copy()
        tails[:] = unmasked(stored)
        whole = all_whole(records, self._blank[:HEAD].tobytes(), b"")
        tails[:] = stored
        return whole

    def sample_sums(self, samples: np.ndarray) -> np.ndarray:
        """The sum of each sample's record CRCs, which tells one whole sample from another."""
        tails = self._tails(samples.reshape(-1, self.record_bytes))
        return tails.reshape(-1, self.schema.records_per_sample).sum(axis=1, dtype=np.uint32)

    def _values(self, records: np.ndarray, field: Field) -> np.ndarray:
        data = records[:, self._places[field.name]]
        shape = (len(records) // self.schema.records_per_sample, *field.shape)
        if field.wire == "int64":
            return data.reshape((*shape, len(_VARINT_SHIFTS)), copy=False)
        return data.view(_wire_dtype(field.wire, field.dtype)).reshape(shape, copy=False)

    @staticmethod
    def _tails(records: np.ndarray) -> np.ndarray:
        return records[:, -TAIL:].view("<u4")[:, 0]


template_of = cache(Template)
