import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsi_dask import Illuminant
from dsi_dask.draws import Draws
from dsi_dask.errors import UsageError
from dsi_dask.imaging.warp import move_points, warp
from dsi_dask.kinds.illuminant import augment
from tests.support import third_party


def turned(square, angle, size, flips=False):
    matrix = augment.square_matrix(np.array(len(square)), np.array(angle), size, flips)
    return warp(square, matrix, (size, size), outside="edge")


@pytest.mark.parametrize(
    ("side", "angle", "kept"),
    [(100, 0, 100), (100, 10, 87), (100, 30, 73), (100, -30, 73), (100, 45, 71), (512, 20, 399)],
)
def test_kept_side(side, angle, kept):
    matrix = augment.square_matrix(np.array(side), np.array(angle), 64)
    assert 64 / np.hypot(*matrix[0, :2]) == pytest.approx(kept, abs=0.7)


def test_turns_are_anticlockwise():
    matrix = augment.square_matrix(np.array(100), np.array(30), 73)
    assert move_points(np.array([[80, 50]]), matrix)[0] == pytest.approx([63, 22], abs=0.8)


@pytest.mark.parametrize("angle", [-30, 10, 25])
def test_the_original_rotation_differs_only_in_its_rounded_centre(angle):
    expected = np.load(third_party("illuminant/made_with_python27/rotate_expected.npz"))
    theirs = expected[f"angle_{angle}"].astype(float)
    spread = abs(np.cos(np.radians(angle))) + abs(np.sin(np.radians(angle)))
    canvas, kept = int(41 * spread), 41 / spread
    their_centre = 20 + (canvas - 41) // 2 - int(canvas // 2 - kept / 2)
    matrix = augment.square_matrix(np.array(41), np.array(angle), kept)
    matrix[:, 2] += their_centre - (kept - 1) / 2
    error = abs(warp(expected["input"], matrix, theirs.shape[:2]) - theirs)
    assert error.mean() < 20 and error.max() < 500


@given(st.integers(10, 60), st.floats(-180, 180), st.integers(1, 70))
def test_no_black_enters_and_all_samples_lie_in_the_square(side, angle, size):
    assert (turned(np.full((side, side, 3), 999, np.uint16), angle, size) == 999).all()
    matrix = augment.square_matrix(np.array(side), np.array(angle), size)
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * size - 0.5
    source = np.linalg.solve(matrix[:, :2], (corners - matrix[:, 2]).T)
    assert [source.min(), source.max()] == pytest.approx([-0.5, side - 0.5])


def test_an_odd_square_is_kept_whole_and_flips_are_exact():
    square = np.random.default_rng(0).integers(0, 65536, (101, 101, 3), np.uint16)
    np.testing.assert_array_equal(turned(square, 0, 101), square)
    np.testing.assert_array_equal(turned(square, 0, 101, np.array([1, 0])), square[:, ::-1])
    np.testing.assert_array_equal(turned(square, 0, 101, np.array([0, 1])), square[::-1])


def test_sides():
    shorter, uniform = np.array([200, 50, 8, 105]), np.array([0.5, 0, 0, 0])
    assert augment.cut_side(shorter, uniform, 0.1, 1).tolist() == [63, 10, 8, 11]


def test_draws_fill_their_ranges():
    def draw(**settings):
        sizes = np.tile([200, 300], (20_000, 1))
        return augment.draw(Illuminant(**settings), Draws(0), np.arange(len(sizes)), sizes)

    fixed = draw(scale=(0.315, 0.315))
    assert set(fixed["side"]) == {63}
    assert (set(fixed["top"]), set(fixed["left"])) == (set(range(138)), set(range(238)))
    usual = draw()
    assert np.quantile(usual["side"], [0, 0.5, 1]) == pytest.approx([20, 63, 200], abs=1)
    assert np.quantile(usual["angle"], [0, 1]) == pytest.approx([-30, 30], abs=0.1)
    assert usual["flip_leftright"].mean() == pytest.approx(0.5, abs=0.02)
    assert not usual["flip_topdown"].any() and (usual["gamma"] == 1).all()
    np.testing.assert_allclose(np.ptp(usual["color"], axis=0), 0.8 * np.eye(3), atol=0.01)
    more = draw(color_offdiag=0.2, gamma=0.4, spatially_variant=True, flip_topdown=True)
    assert np.ptp(more["color"][:, 0, 1]) == pytest.approx(0.2, abs=0.01)
    assert np.quantile(more["gamma"], [0, 1]) == pytest.approx([0.8, 1.2], abs=0.01)
    assert (more["gamma"][:, 0] != more["gamma"][:, 1]).all()
    np.testing.assert_array_equal(more["angle"], usual["angle"])


@pytest.mark.parametrize(
    ("bgr_rows", "bgr_pixel", "light"),
    [
        (np.diag([0.8, 1, 1]), [8000, 20000, 60000], [0.6, 0.7, 0.24]),
        ([[0.8, 0.1, 0], [0, 1, 0], [0, 0.05, 0.6]], [10000, 20000, 37000], [0.395, 0.7, 0.31]),
        ([[1, -0.9, 0], [0, 1, 0], [0, 0, 1.4]], [0, 20000, 65535], [0.84, 0.7, 0.01]),
    ],
)
def test_colour(bgr_rows, bgr_pixel, light):
    matrix = np.array(bgr_rows, float)[::-1, ::-1].copy()
    image = np.full((9, 9, 3), (60000, 20000, 10000), np.uint16)
    augment.recolour(image, matrix, np.ones(2), image)
    assert (image[..., ::-1] == bgr_pixel).all()
    mixed = augment.recoloured_illuminants(np.array([0.6, 0.7, 0.3]), matrix)
    np.testing.assert_allclose(mixed, light / np.linalg.norm(light))


def test_gamma_at_full_depth_for_each_half():
    image = np.full((2, 5, 3), 10000, np.uint16)
    augment.recolour(image, np.eye(3), np.array([1.2, 0.8]), image)
    assert image[1, :, 0].tolist() == [6866, 6866, 14564, 14564, 14564]


def test_folds():
    assert Illuminant().packs == {"train": ("g0", "g1"), "test": ("g2",)}
    assert Illuminant(fold=2).packs == {"train": ("g2", "g0"), "test": ("g1",)}
    assert Illuminant(fold=-1).packs == {"train": (), "test": ("g0", "g1", "g2")}
    cheng = Illuminant(dataset="cheng", camera="SonyA57", fold=1)
    assert cheng.packs == {"train": ("c71", "c72"), "test": ("c70",)}


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"train_packs": "m0"}, "'m0' is no pack"),
        ({"train_packs": ["g0", "g0"]}, "twice"),
        ({"train_packs": "g0", "test_packs": "g0"}, "both splits"),
        ({"test_packs": "g0", "fold": 1}, "replace fold"),
        ({"dataset": "cheng"}, "needs a camera"),
        ({"camera": "SonyA57"}, "dataset cheng"),
        ({"scale": (1, 0.5)}, "least"),
        ({"spatially_variant": True}, "needs a gamma"),
        ({"use_curve": True}, "unknown setting"),
    ],
)
def test_contradictory_settings(settings, reason):
    with pytest.raises(UsageError, match=reason):
        Illuminant(**settings)
