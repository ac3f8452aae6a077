"""MAT files, bare or in APT's tar bundle, and their values in the same form for every version."""

import gzip
import shutil
import tarfile
import tempfile
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from ...errors import BadFile, MissingExtra, needs_extra
from ...files import opened

MEMBER = "label_file.lbl"
_HDF5_VERSION = b"\x00\x02IM"


def _head(path: str) -> bytes:
    with opened(path) as file:
        return file.read(128)


def _is_bare(path: str) -> bool:
    return _head(path).startswith((b"MATLAB 5.0", b"MATLAB 7.3"))


@contextmanager
def _bundle(path: str) -> Iterator[tuple[tarfile.TarFile, tarfile.TarInfo]]:
    try:
        with tarfile.open(path) as tar:
            for member in tar:
                if member.isfile() and PurePosixPath(member.name) == PurePosixPath(MEMBER):
                    yield tar, member
                    return
    except (tarfile.TarError, EOFError, gzip.BadGzipFile, zlib.error):
        raise BadFile(path, "neither a MAT file (v5 to v7.3) nor a whole tar bundle") from None
    raise BadFile(path, f"a tar archive without {MEMBER}")


def span(path: str) -> tuple[int, int] | None:
    """Where the MAT file lies in a plain bundle, the rest of which can be huge models."""
    if _is_bare(path):
        return None
    with _bundle(path) as (tar, member):
        compressed = not hasattr(tar.fileobj, "raw")
        return None if compressed else (member.offset_data, member.size)


class MatFile:
    def __init__(self, path: str, readable: str) -> None:
        self._path, self._readable = path, readable

    def load(self, *names: str, objects: bool = False) -> dict[str, Any]:
        """Those of the variables that the file has. `objects` decodes class instances too."""
        # mat-io reads v7 as well, but cuts UTF-8 text short by its extra bytes.
        read = (
            _with_matio if objects or _head(self._readable).endswith(_HDF5_VERSION) else _with_scipy
        )
        try:
            found = read(self._readable, list(names))
        except MissingExtra:
            raise
        except Exception as error:  # the readers have no error type of their own for damage
            raise BadFile(self._path, f"a damaged or cut-off MAT file ({error})") from None
        return {name: found[name] for name in names if name in found}


def _with_scipy(path: str, names: list[str]) -> Any:
    from scipy.io.matlab import MatReadWarning, loadmat

    _silence(MatReadWarning)
    return loadmat(path, variable_names=names, appendmat=False, uint16_codec="utf-16-le")


def _with_matio(path: str, names: list[str]) -> Any:
    with needs_extra("pose"):
        from matio import load_from_mat
        from matio.utils.matclass import MatReadWarning

    _silence(MatReadWarning)
    return load_from_mat(path, variable_names=names)


def _silence(category: type[Warning]) -> None:
    """The readers warn of objects that we do not use. What we use is checked as it is unpacked."""
    warnings.filterwarnings("ignore", category=category)


@contextmanager
def open_mat(path: str) -> Iterator[MatFile]:
    if _is_bare(path):
        yield MatFile(path, path)
        return
    with tempfile.TemporaryDirectory(prefix="dsi-dask-") as folder:
        copy = Path(folder, MEMBER)  # the reader takes only paths
        with _bundle(path) as (tar, member), copy.open("wb") as file:
            shutil.copyfileobj(tar.extractfile(member), file)  # type: ignore[arg-type, misc]
        yield MatFile(path, str(copy))


@contextmanager
def unpacking(path: str, what: str) -> Iterator[None]:
    """Blame the file for values of an unexpected type or shape."""
    try:
        yield
    except KeyError as error:
        raise BadFile(path, f"{what} lacks {error}") from None
    except (ValueError, TypeError, IndexError) as error:
        raise BadFile(path, f"{what} is not as APT writes it: {error}") from None


def is_empty(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.size == 0
    return value is None or type(value).__name__ == "MatlabCanonicalEmpty"


def cells(value: Any) -> list[Any]:
    """The elements of a cell array, in MATLAB's order."""
    if is_empty(value):
        return []
    if not isinstance(value, np.ndarray) or value.dtype != object:
        raise TypeError("a cell array was expected")
    return list(value.ravel("F"))


def structs(value: Any) -> list[dict[str, Any]]:
    """The fields of each element of a struct array, or the properties of class instances."""
    if is_empty(value) or type(value).__name__ == "EmptyMatStruct":
        return []
    if isinstance(properties := getattr(value, "properties", None), dict):
        return [properties]
    if isinstance(value, np.ndarray) and value.dtype.names:
        return [{name: it[name] for name in value.dtype.names} for it in value.ravel("F")]
    if isinstance(value, np.ndarray) and value.dtype == object:
        return [fields for element in cells(value) for fields in structs(element)]
    raise TypeError("a struct was expected")


def struct(value: Any) -> dict[str, Any]:
    return next(iter(structs(value)), {})


def is_numeric(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biuf"


def numbers(value: Any) -> np.ndarray:
    """A flat array of doubles in MATLAB's order, whatever type the file holds them in."""
    if is_empty(value):
        return np.empty(0)
    if not is_numeric(value):
        raise TypeError("numbers were expected")
    return np.asarray(value.ravel("F"), np.float64)


def integers(value: Any) -> np.ndarray:
    values = numbers(value)
    if not np.all((np.abs(values) < 2**53) & (values == np.floor(values))):
        raise ValueError("whole numbers were expected")
    return values.astype(np.int64)


def integer(value: Any, default: int = 0) -> int:
    return default if is_empty(value) else int(integers(value)[0])


def text(value: Any) -> str:
    if is_empty(value):
        return ""
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "UT":
        raise TypeError("text was expected")
    return "".join(value.ravel().tolist())


def padded(shape: Sequence[int], axes: int) -> tuple[int, ...]:
    """A shape with the trailing axes of length 1 that MATLAB drops."""
    if len(shape) > axes:
        raise ValueError(f"{len(shape)} axes in place of {axes}")
    return (*map(int, shape), *(1,) * (axes - len(shape)))
