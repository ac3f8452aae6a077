"""Reading the inputs of the augmented kinds, and holding a build to what was ingested."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import BadFile, UsageError
from ..files import reading


def stamp(path: Path) -> list[Any]:
    """JSON that changes when a file does, so that a scan can remember what it found there."""
    with reading(path):
        status = path.stat()
    return [str(path.resolve()), status.st_size, status.st_mtime_ns]


def number_pair(path: str | Path, number: int, line: str) -> tuple[float, float]:
    """A line of two finite numbers with blanks between them."""
    with suppress(ValueError):
        first, second = map(float, line.split())
        if math.isfinite(first + second):
            return first, second
    raise BadFile(path, f"line {number} is {line[:40]!r}, not two numbers such as '12.5 30'")


def require_as_ingested(given: Mapping[str, Any], stored: Mapping[str, Any]) -> None:
    """Without the inputs, the settings that say how to read them cannot change."""
    for name, value in stored.items():
        if given[name] != value:
            raise UsageError(
                f"the store was ingested with {name} = {json.dumps(value)}, not "
                f"{json.dumps(given[name])}; use that value, or give the inputs again"
            )
