"""A split as a `tf.data.Dataset`: native where TensorFlow can read the shards alone."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from math import prod
from typing import Any

import tensorflow as tf

from ..errors import Damage, UsageError
from ..kind import Field, Schema
from ..storage import LocalFolder
from .schedule import Schedule, order_of
from .sources import OPEN_SHARDS, SHUFFLE_BUFFER_BYTES, StoredSource
from .split import Reading

_READ_BUFFER = 1 << 20


def to_tf(reading: Reading, *, single: bool, label: str | None) -> tf.data.Dataset:
    source = reading.source
    if isinstance(source, StoredSource) and _can_be_native(source, reading):
        dataset = _native(source, reading.schedule)
    else:
        dataset = _wrapped(reading)
    if single:
        dataset = dataset.unbatch()
    if label is not None:
        if label not in dataset.element_spec:
            raise UsageError(f"no field {label!r}; there are {', '.join(dataset.element_spec)}")
        dataset = dataset.map(lambda it: ({k: v for k, v in it.items() if k != label}, it[label]))
    return dataset if single else dataset.prefetch(2)


def _can_be_native(source: StoredSource, reading: Reading) -> bool:
    return (
        isinstance(source.folder, LocalFolder)
        and reading.finish is None
        and reading.schedule.size is not None
        and (reading.schedule.world_size, reading.schedule.first_epoch) == (1, 0)
        and reading.schedule.shuffle_block == 1
        and (order_of(source) == "free" or not reading.schedule.shuffle)
        and len({of.schema for of in source.sets}) == 1
        and not any(of.window for of in source.sets)
    )


def _native(source: StoredSource, schedule: Schedule) -> tf.data.Dataset:
    # TensorFlow checks each record's CRC, but would take a file cut between records as whole.
    sizes = source.folder.sizes_of(shard.entry["file"] for shard in source.shards)
    for shard in source.shards:
        if sizes.get(shard.entry["file"]) != shard.entry["bytes"]:
            raise Damage(f"{shard.path}: missing, or not of the size that was written")
    first = source.shards[0]
    schema, paths = first.of.schema, [shard.path for shard in source.shards]
    per_sample, size = schema.records_per_sample, schedule.size or 1
    passes = None if schedule.repeat is True else max(1, schedule.repeat)

    def records(files: Any) -> tf.data.Dataset:
        return tf.data.TFRecordDataset(files, "GZIP" if first.gzip else "", _READ_BUFFER)

    if schedule.shuffle:
        files = tf.data.Dataset.from_tensor_slices(paths).shuffle(len(paths), schedule.seed)
        samples = files.interleave(lambda it: records(it).batch(per_sample), OPEN_SHARDS)
        held = max(2, min(source.count(), SHUFFLE_BUFFER_BYTES // first.template.sample_bytes))
        batches = (
            samples.shuffle(held, schedule.seed).repeat(passes).batch(size, schedule.drop_last)
        )
    else:
        batches = records(paths).repeat(passes).batch(size * per_sample, schedule.drop_last)
    return batches.map(lambda it: _parse(it, schema), tf.data.AUTOTUNE, deterministic=True)


def _parse(records: tf.Tensor, schema: Schema) -> dict[str, tf.Tensor]:
    def feature(field: Field) -> tf.io.FixedLenFeature:
        if field.wire == "bytes":
            return tf.io.FixedLenFeature([], tf.string)
        dtype = tf.float32 if field.wire == "float" else tf.int64
        return tf.io.FixedLenFeature([prod(schema.record_shape(field))], dtype)

    def shaped(field: Field, values: tf.Tensor) -> tf.Tensor:
        convert = tf.io.decode_raw if field.wire == "bytes" else tf.cast
        return tf.reshape(convert(values, tf.as_dtype(field.dtype)), (-1, *field.shape))

    flat = tf.io.parse_example(
        tf.reshape(records, [-1]), {f.name: feature(f) for f in schema.fields}
    )
    return {field.name: shaped(field, flat[field.name]) for field in schema.fields}


def _wrapped(reading: Reading) -> tf.data.Dataset:
    iterations = count()

    def generate() -> Iterator[dict[str, Any]]:
        with reading.again(next(iterations)).batches(reading.seed()) as batches:
            yield from batches  # TensorFlow takes aligned arrays without a copy

    return tf.data.Dataset.from_generator(generate, output_signature=_signature(reading))


def _signature(reading: Reading) -> dict[str, tf.TensorSpec]:
    """From one real sample, since a finish step can change the fields."""
    size = 1 if order_of(reading.source) == "free" else None
    with replace(reading, schedule=Schedule(size)).batches(seed=0) as batches:
        example = next(batches, None)
    if example is None:
        raise UsageError("there are no samples")
    uniform = len({of.schema for of in reading.source.sets}) == 1
    return {
        name: tf.TensorSpec(
            (None, *(it if uniform else None for it in values.shape[1:])), values.dtype
        )
        for name, values in example.items()
    }
