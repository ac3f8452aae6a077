"""Reads a whole dataset back."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import xxhash

from ..errors import Damage
from ..kind import Labels, Runner
from ..storage import Folder
from .manifest import MANIFEST, Entry, read_checked, sets_of
from .stored import StoredShard

_READ_BYTES = 2 << 20


@dataclass
class _Finding:
    faults: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    metrics: dict[str, int] = field(default_factory=dict)


def verify_dataset(folder: Folder, manifest: Entry, run: Runner) -> list[str]:
    """Every fault found; of a shard, the first."""
    shards = [
        StoredShard(folder, of, it) for of, entry in sets_of(manifest) for it in entry["shards"]
    ]
    run.require("the dataset", folder, MANIFEST, no_copy=True)
    faults, splits = [], defaultdict(set)
    for shard, finding in zip(shards, run.map("verify", _check_shard, shards), strict=True):
        faults += finding.faults
        for group in finding.groups:
            splits[group].add(shard.of.split)
    for entry in manifest["files"]:
        try:
            read_checked(folder, entry)
        except Damage as error:
            faults.append(str(error))
    if manifest["overlap_allowed"]:
        return faults
    shared = {group: sorted(found) for group, found in splits.items() if len(found) > 1}
    return faults + [f"{group} is in both {' and '.join(it)}" for group, it in shared.items()]


def _check_shard(shard: StoredShard) -> _Finding:
    entry, digest = shard.entry, xxhash.xxh3_128()
    finding = _Finding(metrics={"records": entry["records"], "bytes": entry["bytes"]})

    def digested() -> Iterator[bytes]:
        for block in shard.folder.blocks(entry["file"]):
            digest.update(block)
            yield block

    step = max(1, _READ_BYTES // shard.template.sample_bytes)
    counts = [min(step, len(shard) - start) for start in range(0, len(shard), step)]
    try:
        groups = shard.table()["group"]
        finding.groups = list(groups.names) if isinstance(groups, Labels) else list(set(groups))
        for _ in shard.in_sequence(counts, digested()):
            pass
        if digest.hexdigest() != entry["checksum"]:
            raise Damage(f"{shard.path}: its checksum is not the manifest's")
        if "index" in entry:
            read_checked(shard.folder, entry["index"])
    except Damage as error:
        finding.faults.append(str(error))
    return finding
