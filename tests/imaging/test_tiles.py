from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsi_dask.errors import StoreDamage
from dsi_dask.imaging import cv2
from dsi_dask.imaging.tiles import TILE, warped_squares
from dsi_dask.imaging.warp import warp
from dsi_dask.kind import Unit, UnitWriter
from dsi_dask.kinds.illuminant.augment import square_matrix
from dsi_dask.storage import LocalFolder, open_folder
from tests.support import flip

PLACE_ERROR = 1 / 16 if cv2.__version__ < "5" else 1e-4  # OpenCV 4 rounds to 1/32 pixel
RANDOM = np.random.default_rng(0)
IMAGES = [RANDOM.integers(30000, 32000, (*it, 3), np.uint16) for it in [(400, 530), (450, 321)]]
IMAGES[1][100:400] = 0


def stored(home):
    with open_folder(home).job("tmp") as folder, patch("dsi_dask.store.writer._BLANK_BYTES", 20):
        writers = [UnitWriter(folder, Unit(name, []), name) for name in "ab"]
        for writer, image in zip(writers, IMAGES, strict=True):
            writer.write("image", image, (TILE, TILE, 3))
        return [writer.finish()["image"] for writer in writers]


@pytest.fixture(scope="module")
def pieces(tmp_path_factory):
    return stored(tmp_path_factory.mktemp("tiles"))


@st.composite
def squares(draw):
    photo = draw(st.integers(0, 1))
    height, width = IMAGES[photo].shape[:2]
    side = draw(st.integers(1, min(height, width)))
    corner = draw(st.integers(0, width - side)), draw(st.integers(0, height - side))
    return photo, corner, side, draw(st.floats(-180, 180)), draw(st.tuples(*[st.booleans()] * 2))


@settings(max_examples=150)
@given(st.lists(squares(), min_size=1, max_size=4), st.integers(1, 200), st.sampled_from([90, 800]))
def test_tiles_and_parts_give_what_one_warp_of_the_square_gives(pieces, chosen, size, cached):
    photos, corners, sides, angles, flips = map(np.array, zip(*chosen, strict=True))
    matrices = square_matrix(sides, angles, size, flips)
    with patch("dsi_dask.imaging.tiles._CACHED_SIDE", cached):
        images = [pieces[it] for it in photos]
        found = [it.copy() for it in warped_squares(images, corners, sides, matrices, size)]
    for (photo, (left, top), side, *_), matrix, ours in zip(chosen, matrices, found, strict=True):
        square = IMAGES[photo][top : top + side, left : left + side]
        plain = warp(square, matrix, (size, size), outside="edge")
        assert abs(ours.astype(int) - plain).max() <= 1 + int(np.ptp(square) * PLACE_ERROR)


def test_damage_is_found_in_the_square_that_shows_it(tmp_path, monkeypatch):
    monkeypatch.setattr(LocalFolder, "bytes_at_once", 50_000)
    pieces = stored(tmp_path)
    assert pieces[1].layout.blanks
    offset = 10 * pieces[0].layout.frame_bytes  # the tile at (64, 64)
    flip(tmp_path / pieces[0].key, offset + 5)
    corners, sides = np.array([(0, 0), (200, 200), (50, 50)]), np.full(3, 40)
    images = [pieces[1], pieces[0], pieces[0]]
    squares = warped_squares(images, corners, sides, square_matrix(sides, 0 * sides, 40), 40)
    assert (next(squares) == IMAGES[1][:40, :40]).all()
    assert (next(squares) == IMAGES[0][200:240, 200:240]).all()
    with pytest.raises(StoreDamage, match=f"{pieces[0].key}: damaged at offset {offset}"):
        next(squares)
