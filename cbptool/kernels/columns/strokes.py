"""Stroke directions of images: deskew, Sobel gradients in eight directions, Gaussian pooling."""

import math
from typing import NamedTuple

import numpy as np

from cbptool.arrays import Array
from cbptool.kernels.simd.jit import inline, kernel
from cbptool.kernels.simd.layout import LANES, buffer, floats, pad, padded
from cbptool.kernels.simd.maths import absolute, exp
from cbptool.kernels.simd.operations import (
    fma,
    load,
    load_first,
    maximum,
    minimum,
    reduce_sum,
    splat,
    sqrt,
    store,
    store_first,
)
from cbptool.kernels.simd.product import columns_of, matrix, multiply, rows_of

DIRECTIONS = 8


class Pose(NamedTuple):
    """Where an image's ink is, by its moments."""

    down: float
    right: float
    slant: float
    height: float  # Deviations, the width that of the upright ink.
    width: float


@inline
def _frame(images: Array, image: int, framed: Array, places: Array) -> Pose:
    """Copy an image into the middle of `framed`, and measure it."""
    height, width = images.shape[1], images.shape[2]
    ink = sum_y = sum_yy = sum_x = sum_xy = sum_xx = splat(0.0)
    for row in range(height):
        y = row - (height - 1) / 2
        for column in range(0, width, LANES):
            pixels = load_first(images, (image, row, column), width - column)
            store(framed, (height + row, len(places) + column), pixels)
            mass, x = absolute(pixels), load(places, column)
            ink, sum_y, sum_yy = ink + mass, fma(mass, y, sum_y), fma(mass, y * y, sum_yy)
            sum_x, sum_xy, sum_xx = fma(mass, x, sum_x), fma(mass * x, y, sum_xy), fma(mass * x, x, sum_xx)
    amount = max(reduce_sum(ink), 1e-30)
    down, right = reduce_sum(sum_y) / amount, reduce_sum(sum_x) / amount
    tall, both = reduce_sum(sum_yy) / amount - down * down, reduce_sum(sum_xy) / amount - down * right
    slant = both / tall if tall > 1e-3 else 0.0
    wide = reduce_sum(sum_xx) / amount - right * right - slant * both
    return Pose(down, right, slant, math.sqrt(max(tall, 0.25)), math.sqrt(max(wide, 0.25)))


@inline
def _deskew(framed: Array, height: int, width: int, pose: Pose, upright: Array) -> None:
    """Resample, so that the ink is centred and upright. `upright` has a border of zeros."""
    margin = (framed.shape[1] - LANES) // 3
    for row in range(height):
        y = height + row + pose.down
        x = margin + min(max(pose.right + pose.slant * (row - (height - 1) / 2), -width), width)
        top, left = math.floor(y), math.floor(x)
        for column in range(0, width, LANES):
            a, b = load(framed, (top, left + column)), load(framed, (top, left + column + 1))
            c, d = load(framed, (top + 1, left + column)), load(framed, (top + 1, left + column + 1))
            upper, lower = fma(b - a, x - left, a), fma(d - c, x - left, c)
            store_first(upright, (row + 1, column + 1), fma(lower - upper, y - top, upper), width - column)


@inline
def _directions(upright: Array, stretch: float, planes: Array) -> None:
    """Split each gradient between the axis and the diagonal on either side of it."""
    wide = planes.shape[1] // DIRECTIONS
    for row in range(len(planes)):
        for at in range(0, wide, LANES):
            falling = load(upright, (row + 2, at + 2)) - load(upright, (row, at))
            rising = load(upright, (row, at + 2)) - load(upright, (row + 2, at))
            gx = fma(load(upright, (row + 1, at + 2)) - load(upright, (row + 1, at)), 2.0, falling + rising) * stretch
            gy = fma(load(upright, (row + 2, at + 1)) - load(upright, (row, at + 1)), 2.0, falling - rising)
            for turn in range(4):
                store(planes, (row, 2 * turn * wide + at), maximum(gx - absolute(gy), 0.0))
                store(planes, (row, (2 * turn + 1) * wide + at), maximum(minimum(gx, gy), 0.0) * 2**0.5)
                gx, gy = gy, 0.0 - gx


@inline
def _pooling(points: Array, spacing: float, blur: float, out: Array) -> None:
    """The weight of each line of pixels for each point of the grid, (pixels, LANES)."""
    for pixel in range(len(out)):
        gaps = (load(points, 0) - (pixel - (len(out) - 1) / 2) / spacing) * (1 / blur)
        store(out, pixel, exp(gaps * gaps * -0.5))


@kernel
def _strokes(
    images: Array, layout: tuple[int, float, float], guides: tuple[Array, Array], scratch: tuple[Array, ...], out: Array
) -> None:
    grid, span, blur = layout
    points, places = guides
    framed, upright, planes, down, across, bands, cells = scratch
    height, width = images.shape[1], images.shape[2]
    for image in range(len(images)):
        pose = _frame(images, image, framed, places)
        _deskew(framed, height, width, pose, upright)
        # The grid follows the ink's size and proportions only halfway: a 1 must stay thin.
        stretch = math.sqrt(pose.width / pose.height)
        spacing = span / grid * math.sqrt(max(pose.height, pose.width) * 0.2 * max(height, width))
        _pooling(points, spacing / max(stretch, 1.0), blur, down)
        _pooling(points, spacing * min(stretch, 1.0), blur, across)
        _directions(upright, stretch, planes)
        multiply(matrix(bands, 0), columns_of(down), matrix(planes, 0), grid, height, planes.shape[1] // LANES)
        by_direction = (rows_of(bands, 0)[0], 4 * len(places), 4, 0)
        multiply(matrix(cells, 0), by_direction, matrix(across, 0), len(cells), width, 1)
        sums = splat(0.0)
        for cell in range(len(cells)):
            sums += load(cells, cell)
        scale = 1 / max(reduce_sum(sums), 1e-30)
        for cell in range(len(cells)):
            store_first(out, (image, cell * grid), sqrt(load(cells, cell) * scale), grid)


def strokes(images: Array, grid: int, span: float, blur: float) -> Array:
    """(images, height, width) to (images, grid * DIRECTIONS * grid), each of length 1.

    The grid spans `span` deviations of ink whose deviation is a fifth of the image;
    `blur` is the pooling's deviation in its spacings.
    """
    _, height, width = images.shape
    wide = padded(width)
    guides = (pad(np.arange(grid) - (grid - 1) / 2, 1e6), pad(np.arange(width) - (width - 1) / 2))
    scratch = (
        buffer(3 * height + 1, 3 * wide + LANES),
        buffer(height + 2, wide + LANES),
        buffer(height, DIRECTIONS * wide),
        buffer(height, LANES),
        buffer(width, LANES),
        buffer(grid, DIRECTIONS * wide),
        buffer(grid * DIRECTIONS, LANES),
    )
    out = np.empty((len(images), grid * DIRECTIONS * grid), np.float32)
    _strokes(floats(images), (grid, float(span), float(blur)), guides, scratch, out)
    return out
