"""TV-L1's inner loops for one frame pair on one core.

The state is rows x blocks x planes x lanes, so that one pointer reaches all that a vector of pixels
needs. It has a zero row above the image and spare rows below. Flow, gradient and duals are zero in
the columns that pad the last block.
"""

import numba
import numpy as np
from numpy.typing import NDArray

from mlbcli.video.flow import median_network as network
from mlbcli.video.flow import parameters as p
from mlbcli.video.flow.simd import (
    COLUMNS,
    LANES,
    element,
    floor,
    load,
    load_columns,
    maximum,
    minimum,
    rough_reciprocal,
    rough_sqrt,
    shuffler,
    splat,
    store,
    store_medians,
    total,
)

Floats = NDArray[np.float32]
Vector = np.float32  # For the type checker only: inside a kernel these are whole vectors.
Pair = tuple[Vector, Vector]

# Flow (u, v); the dual of each along x and y; the linearised residual.
PLANES = 10
BLOCK = PLANES * LANES
U, V, UX, UY, VX, VY, GX, GY, RESIDUAL, INVERSE = range(0, BLOCK, LANES)
SPARE_ROWS = network.OUTPUT_ROWS
# Zero pixels around the second frame: as far as the taps of a clamped position reach.
BORDER = 4
TEXEL = 4
# The state holds flow in units of so many pixels, which makes the dual step 1 and saves products.
_PIXELS = 1 / p.DUAL_STEP
_MOST_PULL = p.DATA_STEP / _PIXELS**2

_kernel = numba.njit(cache=True, nogil=True, error_model="numpy")
_inline = numba.njit(forceinline=True)
_from_left = shuffler(list(range(LANES - 1, 2 * LANES - 1)))
_from_right = shuffler(list(range(1, LANES + 1)))


@_kernel
def fill_texture(frame: Floats, texture: Floats) -> None:
    """Interleave a frame with its derivatives, so that one load fetches four taps of all three."""
    height, width = frame.shape
    half = np.float32(0.5)
    for y in range(height):
        above, row, below = frame[max(y - 1, 0)], frame[y], frame[min(y + 1, height - 1)]
        texels = texture[y + BORDER, BORDER:]
        left = row[0]
        for x in range(width):
            texels[x, 0] = row[x]
            texels[x, 1] = half * (row[min(x + 1, width - 1)] - left)
            left = row[x]
            texels[x, 2] = half * (below[x] - above[x])


@_inline
def _cubic_weights(t: Vector) -> tuple[Vector, Vector, Vector, Vector]:
    a, one = splat(p.CUBIC_A), splat(1)
    rest = one - t
    first, last = a * t * rest * rest, a * rest * t * t
    second = (splat(p.CUBIC_A + 2) * t - splat(p.CUBIC_A + 3)) * t * t + one
    return first, second, one - first - second - last, last


@_inline
def _splat_four(values: Floats, at: int, step: int) -> tuple[Vector, Vector, Vector, Vector]:
    first, second = splat(element(values, at)), splat(element(values, at + step))
    third, fourth = splat(element(values, at + 2 * step)), splat(element(values, at + 3 * step))
    return first, second, third, fourth


@_kernel
def warp(state: Floats, first: Floats, texture: Floats, columns: Floats, inside: Floats) -> None:
    pitch = state.shape[1] * LANES
    height, width = texture.shape[0] - 2 * BORDER, texture.shape[1] - 2 * BORDER
    texture_row = texture.shape[1] * TEXEL
    taps = np.empty((6, pitch), np.float32)
    sums = np.empty((LANES, COLUMNS), np.float32)
    for y in range(height):
        row = (y + 1) * PLANES * pitch
        for x in range(0, pitch, LANES):
            at_x = load(columns, x) + load(state, row + x * PLANES + U) * splat(_PIXELS)
            at_y = splat(y) + load(state, row + x * PLANES + V) * splat(_PIXELS)
            at_x = minimum(maximum(at_x, splat(-2)), splat(width + 1))
            at_y = minimum(maximum(at_y, splat(-2)), splat(height + 1))
            left, top = floor(at_x), floor(at_y)
            down = _cubic_weights(at_y - top)
            for tap in range(4):
                store(taps, tap * pitch + x, down[tap])
            store(taps, 4 * pitch + x, at_x - left)
            corner = (top + splat(BORDER - 1)) * splat(texture.shape[1]) + left + splat(BORDER - 1)
            store(taps, 5 * pitch + x, corner)

        for x in range(0, pitch, LANES):
            for lane in range(LANES):
                pixel = x + lane
                start = np.intp(element(taps, 5 * pitch + pixel)) * TEXEL
                weights = _splat_four(taps, pixel, pitch)
                for part in range(0, COLUMNS, LANES):
                    summed = load(texture, start + part) * weights[0]
                    for tap in range(1, 4):
                        texels = load(texture, start + part + tap * texture_row)
                        summed = summed + texels * weights[tap]
                    store(sums, lane * COLUMNS + part, summed)
            s = load_columns(sums)
            w0, w1, w2, w3 = _cubic_weights(load(taps, 4 * pitch + x))
            warped = s[0] * w0 + s[4] * w1 + s[8] * w2 + s[12] * w3
            unit = load(inside, x) * splat(_PIXELS)
            gx = (s[1] * w0 + s[5] * w1 + s[9] * w2 + s[13] * w3) * unit
            gy = (s[2] * w0 + s[6] * w1 + s[10] * w2 + s[14] * w3) * unit
            at = row + x * PLANES
            moved = gx * load(state, at + U) + gy * load(state, at + V)
            store(state, at + GX, gx)
            store(state, at + GY, gy)
            store(state, at + RESIDUAL, warped - moved - load(first, y * pitch + x))
            inverse = splat(-1) / (gx * gx + gy * gy + splat(p.FLAT_GRADIENT * _PIXELS**2))
            store(state, at + INVERSE, inverse)


@_kernel
def median(state: Floats, padded: Floats, inside: Floats, width: int) -> None:
    pitch, padded_pitch = state.shape[1] * LANES, padded.shape[1]
    height = state.shape[0] - 1 - SPARE_ROWS
    step = PLANES * pitch
    for plane in (U, V):
        for y in range(len(padded)):
            source = min(max(y - network.RADIUS, 0), height - 1) + 1
            for x in range(0, pitch, LANES):
                value = load(state, source * step + x * PLANES + plane)
                store(padded, y * padded_pitch + network.RADIUS + x, value)
            for edge in range(network.RADIUS):
                padded[y, edge] = padded[y, network.RADIUS]
                padded[y, network.RADIUS + width + edge] = padded[y, network.RADIUS + width - 1]
        for y in range(0, height, network.OUTPUT_ROWS):
            for x in range(0, pitch, LANES):
                target = (y + 1) * step + x * PLANES + plane
                store_medians(padded, y * padded_pitch + x, padded_pitch, state, target, step)
        for y in range(height):
            last = (y + 2) * step - BLOCK + plane
            store(state, last, load(state, last) * load(inside, pitch - LANES))


@_inline
def _update_flow(state: Floats, at: int, step: int, left: Pair) -> tuple[Pair, Vector]:
    """`left` holds the x duals of the block before. Gives this block's, and its squared change."""
    u, v = load(state, at + U), load(state, at + V)
    gx, gy = load(state, at + GX), load(state, at + GY)
    pull = (load(state, at + RESIDUAL) + gx * u + gy * v) * load(state, at + INVERSE)
    pull = minimum(maximum(pull, splat(-_MOST_PULL)), splat(_MOST_PULL))
    ux, vx = load(state, at + UX), load(state, at + VX)
    uy = load(state, at + UY) - load(state, at - step + UY)
    vy = load(state, at + VY) - load(state, at - step + VY)
    new_u = gx * pull + (splat(p.TAU) * (ux - _from_left(left[0], ux) + uy) + u)
    new_v = gy * pull + (splat(p.TAU) * (vx - _from_left(left[1], vx) + vy) + v)
    store(state, at + U, new_u)
    store(state, at + V, new_v)
    return (ux, vx), (new_u - u) * (new_u - u) + (new_v - v) * (new_v - v)


@_inline
def _update_duals(state: Floats, at: int, down: int, across: Vector) -> None:
    """`down` leads to the row below, and `across` is 1. Each is 0 where the image ends."""
    for flow, dual in ((at + U, at + UX), (at + V, at + VX)):
        here = load(state, flow)
        along_x = (_from_right(here, load(state, flow + BLOCK)) - here) * across
        along_y = load(state, flow + down) - here
        # The small term keeps the root's argument positive, and clear of slow subnormal numbers.
        norm = rough_sqrt(along_x * along_x + (along_y * along_y + splat(1e-20)))
        shrink = rough_reciprocal(splat(1) + norm)
        store(state, dual, (load(state, dual) + along_x) * shrink)
        store(state, dual + LANES, (load(state, dual + LANES) + along_y) * shrink)


@_inline
def _update_flow_row(state: Floats, row: int, step: int) -> Vector:
    change, left = splat(0), (splat(0), splat(0))
    for at in range(row, row + step, BLOCK):
        left, squared = _update_flow(state, at, step, left)
        change = change + squared
    return change


@_kernel
def iterate(state: Floats, has_right: Floats, count: int) -> float:
    """Each iteration follows the last one row behind, while that row is in cache."""
    height, step = state.shape[0] - 1 - SPARE_ROWS, state.shape[1] * BLOCK
    change, at_edge = splat(0), load(has_right, len(has_right) - LANES)
    for front in range(height + count):
        # The row below the image takes part only to bring the last row's duals up to date.
        for y in range(min(front, height), max(front - count, -1), -1):
            row = (y + 1) * step
            if y == front - count + 1 and y < height:
                change = change + _update_flow_row(state, row, step)
            elif y < height:  # Here the compiler drops the change.
                _update_flow_row(state, row, step)
            if y:
                down = step if y < height else 0
                for at in range(row - step, row - BLOCK, BLOCK):
                    _update_duals(state, at, down, splat(1))
                _update_duals(state, row - BLOCK, down, at_edge)
    return float(total(change)) * _PIXELS**2


@_kernel
def restart(state: Floats, flow: Floats) -> None:
    """Set the flow from 2 x height x padded width, and zero the duals."""
    _, height, pitch = flow.shape
    for pixel in range(0, height * pitch, LANES):
        at = (pixel + pitch) * PLANES
        store(state, at + U, load(flow, pixel) * splat(1 / _PIXELS))
        store(state, at + V, load(flow, height * pitch + pixel) * splat(1 / _PIXELS))
        for dual in (UX, UY, VX, VY):
            store(state, at + dual, splat(0))


@_kernel
def read_flow(state: Floats, flow: Floats) -> None:
    _, height, pitch = flow.shape
    for pixel in range(0, height * pitch, LANES):
        at = (pixel + pitch) * PLANES
        store(flow, pixel, load(state, at + U) * splat(_PIXELS))
        store(flow, height * pitch + pixel, load(state, at + V) * splat(_PIXELS))
