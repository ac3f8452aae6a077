"""Encoded images to arrays."""

import cv2
import numpy as np

from ..errors import BadFile
from ..files import opened

cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def decode_rgb(data: bytes | memoryview, origin: object, *, any_depth: bool = False) -> np.ndarray:
    """(H, W, 3) pixels as stored: grey is repeated, alpha dropped, EXIF orientation ignored.

    They are uint8 unless `any_depth` keeps 16 bits. `origin` names the image in errors.
    """
    flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
    if any_depth:
        flags |= cv2.IMREAD_ANYDEPTH
    try:
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise BadFile(origin, "not a readable image (cut off, damaged or in an unknown format)")
    return pixels


def read_rgb(path: str, *, any_depth: bool = False) -> np.ndarray:
    """The pixels of an image file, as `decode_rgb` gives them."""
    with opened(path) as file:
        return decode_rgb(file.read(), path, any_depth=any_depth)
