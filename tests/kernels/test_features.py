import naive
import numpy as np
import pytest

from cbptool.features.steps import Rank, Shift
from cbptool.kernels.columns import columns, strokes


@pytest.mark.parametrize("shape", [(8, 8), (28, 28), (13, 35), (20, 16)])
def test_strokes_match_numpy(shape):
    images = (np.random.default_rng(0).random((3, *shape)) ** 8 * 255).astype("u1")
    np.testing.assert_allclose(
        strokes.strokes(images, 5, 4.3, 0.5), [naive.strokes(image, 5, 4.3, 0.5) for image in images], atol=1e-4
    )


def test_a_blank_image_has_no_strokes():
    assert not strokes.strokes(np.zeros((1, 9, 9)), 5, 4.3, 0.5).any()


def test_summaries_match_numpy():
    x, out = np.random.default_rng(1).normal(size=(50, 19)) + 1e9, np.zeros((6, 19))
    columns.summarise(x, x[0].copy(), np.full(19, 1.5), out)
    gaps = x - x[0]
    near = np.where(np.abs(gaps) <= 1.5, gaps, 0)
    np.testing.assert_allclose(out, [near.min(0), gaps.min(0), near.max(0), gaps.max(0), near.sum(0), (near**2).sum(0)])


@pytest.mark.parametrize("kept", [np.arange(19), np.array([1, 4, 18])])
def test_a_shift_matches_numpy_and_can_be_undone(kept):
    x = np.random.default_rng(2).normal(size=(50, 19)) + 1.7e9
    step = Shift(kept, x.mean(0)[kept], np.full(len(kept), 3.0), x[0])
    np.testing.assert_allclose(step.apply(x), (x - x.mean(0))[:, kept] * 3, rtol=1e-6)
    np.testing.assert_allclose(step.undo(step.apply(x))[:, kept], x[:, kept], rtol=0, atol=1e-5)


@pytest.mark.parametrize("kept", [np.arange(19), np.array([1, 4, 18])])
def test_a_shift_holds_values_within_its_bounds(kept):
    x, ones = np.random.default_rng(2).normal(size=(50, 19)), np.ones(len(kept))
    step = Shift(kept, ones, ones, x[0], -2 * ones, ones / 4).rescaled(-3 * ones)
    np.testing.assert_allclose(step.apply(x), np.clip(x[:, kept] - 1, -2, 0.25) * -3, rtol=1e-6)
    np.testing.assert_allclose(step.unclipped().apply(x), (x[:, kept] - 1) * -3, rtol=1e-6)


def test_ramps_match_interpolation_and_can_be_undone():
    rng = np.random.default_rng(3)
    knots, values = np.sort(rng.normal(size=(2, 9, 21)), axis=1)
    x, step = rng.normal(size=(80, 21)).astype("f4") * 2, Rank(knots, values, np.full(21, 0.5))
    inside = np.transpose([np.interp(*parts) for parts in zip(x.T, knots.T, values.T, strict=True)])
    expected = inside + 0.5 * (x - np.clip(x, knots[0], knots[-1]))
    np.testing.assert_allclose(step.apply(x.copy()), expected, atol=1e-3)
    np.testing.assert_allclose(step.undo(expected), x, atol=1e-6)


def test_the_hash_ignores_order_and_blocks_but_no_value():
    x = np.random.default_rng(4).integers(5, size=(60, 7)).astype(float)
    whole = columns.hash_rows(x)
    assert whole == columns.hash_rows(x[::-1]) == (columns.hash_rows(x[:9]) + columns.hash_rows(x[9:])) % 2**64
    assert whole != columns.hash_rows(x[:, ::-1])
    x[3, 4] += 1
    assert whole != columns.hash_rows(x)
