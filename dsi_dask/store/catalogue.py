"""What a store holds: a receipt for each finished unit, and the inventory last given."""

import json
from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

from .. import documents
from ..cached import cached_property
from ..errors import BadFile, Damage, DsiError, Problem, StoreDamage, UsageError
from ..storage import Folder
from . import metadata, sources
from .inventory import Inventory, Unit
from .layout import Layout
from .piece import Piece

FORMAT_VERSION = 1
ROOT = "zarr.json"
INVENTORY = "catalogue/inventory.json"
RECEIPTS = "catalogue/receipts"
SCRATCH = "catalogue/tmp"


def receipt_key(unit: str) -> str:
    return f"{RECEIPTS}/{metadata.unit_id(unit)}.json"


@dataclass(frozen=True)
class Receipt:
    """Written after a unit's arrays; only then does the unit count."""

    unit: Unit
    stamp: str
    content: str
    facts: Any
    layouts: dict[str, Layout]

    @property
    def key(self) -> str:
        return receipt_key(self.unit.key)

    def piece_key(self, name: str) -> str:
        return metadata.piece_key(self.unit, name, len(self.layouts[name].shape))

    def file_sizes(self) -> dict[str, int]:
        return {self.piece_key(name): it.file_bytes for name, it in self.layouts.items()}

    def files(self) -> list[str]:
        """The unit's arrays and their metadata."""
        return [*self.file_sizes(), *metadata.unit_files(self.unit, self.layouts)]

    def answers(self, unit: Unit) -> bool:
        """Whether it is for the same part and place, whatever the sources now hold."""
        ours = self.unit
        return (ours.span, ours.slot) == (unit.span, unit.slot) and (
            ours.part == documents.plain(unit.part)
        )

    def dump(self) -> bytes:
        layouts = {name: asdict(layout) for name, layout in self.layouts.items()}
        return documents.dump(vars(self) | {"unit": vars(self.unit), "layouts": layouts})

    @classmethod
    def load(cls, data: bytes, where: str) -> "Receipt":
        fields = documents.load(data, where)
        layouts = {
            name: Layout(
                it["dtype"],
                tuple(it["shape"]),
                tuple(it["chunks"]),
                it["seal"],
                tuple(it["blanks"]),
            )
            for name, it in fields["layouts"].items()
        }
        unit = Unit.from_json(fields["unit"])
        return cls(unit, fields["stamp"], fields["content"], fields["facts"], layouts)


def root_metadata(kind: str) -> bytes:
    return metadata.group(
        {"format": "dsi_dask store", "format_version": FORMAT_VERSION, "kind": kind}
    )


def stored_kind(folder: Folder) -> str | None:
    """The kind of data in the store, or None if the folder is not a store."""
    with suppress(ValueError, KeyError, TypeError):
        attributes = json.loads(folder.read(ROOT) or b"")["attributes"]
        if attributes["format"] == "dsi_dask store":
            documents.refuse_newer(str(folder), attributes["format_version"], FORMAT_VERSION)
            return str(attributes["kind"])
    with suppress(Damage):  # the inventory stands in for a damaged root
        data = folder.read(INVENTORY) or b""
        return str(documents.load(data, folder.path(INVENTORY), FORMAT_VERSION)["kind"])
    return None


class Store:
    """The catalogue as one job sees it. It stays on the client; workers get `Piece`s."""

    def __init__(self, folder: Folder, kind: str) -> None:
        self.folder, self.kind = folder, kind
        self.failed: dict[str, Problem] = {}
        """The units of this job that did not decode, by key."""
        found = stored_kind(folder)
        if found is None and not self._is_unused():
            raise DsiError(f"{folder} holds other files and is not a store; choose another --store")
        if found not in (None, kind):
            raise DsiError(f"{folder} holds {found} data, not {kind}; choose another --store")

    def _is_unused(self) -> bool:
        if self.folder.is_empty():
            return True
        # A job that died before its first write leaves our own subfolder alone.
        begun = self.folder.sizes_of(["catalogue"]) or self.folder.sizes(SCRATCH)
        return bool(begun) and all(key.startswith(SCRATCH) for key in self.folder.sizes())

    @cached_property
    def receipts(self) -> dict[str, Receipt]:
        """Every finished unit by key, whether this job uses it or not."""
        keys = sorted(self.folder.sizes(RECEIPTS))
        found = {}
        for key, data in zip(keys, self.folder.read_many(keys), strict=True):
            with suppress(Damage):  # as good as missing: the unit is ingested again
                receipt = Receipt.load(data or b"", key)
                found[receipt.unit.key] = receipt
        return found

    @cached_property
    def _recorded(self) -> dict[str, Any]:
        with suppress(Damage):
            return documents.load(self.folder.read(INVENTORY) or b"", INVENTORY)
        return {}

    @cached_property
    def previous(self) -> Inventory | None:
        """The inventory last given, if there is a whole one."""
        return Inventory.from_json(self._recorded) if self._recorded else None

    @property
    def recorded_contents(self) -> dict[str, str]:
        """The checksum of each unit's sources when that inventory was recorded."""
        return self._recorded.get("contents", {})

    @cached_property
    def inventory(self) -> Inventory:
        """This job's inventory, once it has scanned; until then the one last given."""
        return self.last_given()

    def last_given(self) -> Inventory:
        for key, content in self.recorded_contents.items():
            if key in self.receipts and self.receipts[key].content != content:
                raise Damage(
                    f"{self.folder}: a job replaced {key} and did not finish, so old and new "
                    "files are mixed; run it again, with its inputs"
                )
        if self.previous is not None:
            return self.previous
        if self.folder.sizes_of([INVENTORY]):
            path = self.folder.path(INVENTORY)
            raise Damage(f"{path}: damaged; give the inputs again to repair the store")
        raise UsageError(f"no inputs were given, and {self.folder} holds no ingested data")

    def current(self, unit: Unit) -> Receipt | None:
        """The unit's receipt if its sources are untouched, so that a scan can skip its header."""
        receipt = self.receipts.get(unit.key)
        with suppress(BadFile):
            if receipt and receipt.stamp == sources.stamp(unit):
                return receipt if receipt.answers(replace(unit, slot=receipt.unit.slot)) else None
        return None

    def receipt(self, key: str) -> Receipt:
        if key not in self.receipts:
            raise StoreDamage(key, f"{self.folder}: {key} is missing; give the inputs again")
        return self.receipts[key]

    def facts(self, key: str) -> Any:
        """What `decode` returned for a unit."""
        return self.receipt(key).facts

    def piece(self, key: str, name: str) -> Piece:
        receipt = self.receipt(key)
        return Piece(self.folder, key, receipt.piece_key(name), receipt.layouts[name])

    def inputs(self) -> dict[str, str]:
        """The content checksum of each of this job's inputs, by name."""
        sums = defaultdict(set)
        for unit in self.inventory.units:
            sums[unit.name or unit.key].add(self.receipt(unit.key).content)
        return {
            name: min(parts) if len(parts) == 1 else documents.fingerprint(sorted(parts))
            for name, parts in sorted(sums.items())
        }
