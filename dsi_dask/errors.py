"""The failures that users can act on. The command line prints these without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple


class DsiError(Exception):
    """Bad data, or a job that cannot go on."""


class UsageError(DsiError, ValueError):
    """A setting or argument that is unknown or makes no sense."""


class Problem(NamedTuple):
    """Something that cannot be used, and why."""

    item: str
    reason: str

    def __str__(self) -> str:
        return f"{self.item}: {self.reason}"


class BadFile(DsiError):
    """One unusable source file. Catch it to gather `problem`s into a `BadInput`."""

    def __init__(self, path: object, reason: str) -> None:
        super().__init__(str(path), reason)
        self.problem = Problem(str(path), reason)

    def __str__(self) -> str:
        return str(self.problem)


class BadInput(DsiError):
    """Every unusable input of a job at once, so that one round of fixes is enough."""

    def __init__(self, problems: Iterable[Problem], advice: str = "") -> None:
        self.problems = list(dict.fromkeys(problems))
        self.advice = advice
        super().__init__(self.problems, advice)

    def __str__(self) -> str:
        lines = [str(problem) for problem in self.problems]
        if len(lines) > 1:
            lines = [f"{len(lines)} problems:", *(f"  {line}" for line in lines)]
        return "\n".join([*lines, self.advice]).rstrip()


class Damage(DsiError):
    """Bytes of a store or dataset are not the ones that were written."""

    def __str__(self) -> str:
        return str(self.args[-1])  # subclasses put what is damaged first, so that it is pickled


class StoreDamage(Damage):
    """Damage that ingesting `unit` again would repair."""

    def __init__(self, unit: str, message: str) -> None:
        super().__init__(unit, message)
        self.unit = unit


class MissingExtra(DsiError, ImportError):
    """An optional dependency is not installed."""


def install_command(extra: str) -> str:
    return f'in the dsi_dask checkout, run: pip install ".[{extra}]"'


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import in the block into the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtra(f"{error.name} is not installed; {install_command(extra)}") from error
