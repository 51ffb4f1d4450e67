"""TV-L1's inner loops for one frame pair on one core.

The state is rows x blocks x planes x 16 columns, so that one pointer reaches all that 16 pixels
need. It has a zero row above the image and spare rows below. Flow, gradient and duals are zero in
the columns that pad the last block.
"""

import numba
import numpy as np
from numpy.typing import NDArray

from mlbcli.video.flow import median_network as network
from mlbcli.video.flow import parameters as p
from mlbcli.video.flow.simd import (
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
Vector = np.float32  # For the type checker only: inside a kernel these are 16 floats each.

# Flow (u, v); the dual of each along x and y; the linearised residual.
PLANES = 10
BLOCK = PLANES * LANES
U, V, UX, UY, VX, VY, GX, GY, RESIDUAL, INVERSE = range(0, BLOCK, LANES)
SPARE_ROWS = network.OUTPUT_ROWS
# Zero pixels around the second frame: as far as the taps of a clamped position reach.
BORDER = 4
TEXEL = 4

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


@_kernel
def warp(state: Floats, first: Floats, texture: Floats, columns: Floats, inside: Floats) -> None:
    pitch = state.shape[1] * LANES
    height, width = texture.shape[0] - 2 * BORDER, texture.shape[1] - 2 * BORDER
    texture_row = texture.shape[1] * TEXEL
    taps = np.empty((6, pitch), np.float32)
    sums = np.empty((LANES, LANES), np.float32)
    for y in range(height):
        row = (y + 1) * PLANES * pitch
        for x in range(0, pitch, LANES):
            at_x = load(columns, x) + load(state, row + x * PLANES + U)
            at_y = splat(y) + load(state, row + x * PLANES + V)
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
                summed = load(texture, start) * splat(element(taps, pixel))
                for tap in range(1, 4):
                    weight = splat(element(taps, tap * pitch + pixel))
                    summed = summed + load(texture, start + tap * texture_row) * weight
                store(sums, lane * LANES, summed)
            s = load_columns(sums)
            w0, w1, w2, w3 = _cubic_weights(load(taps, 4 * pitch + x))
            warped = s[0] * w0 + s[4] * w1 + s[8] * w2 + s[12] * w3
            gx = (s[1] * w0 + s[5] * w1 + s[9] * w2 + s[13] * w3) * load(inside, x)
            gy = (s[2] * w0 + s[6] * w1 + s[10] * w2 + s[14] * w3) * load(inside, x)
            at = row + x * PLANES
            moved = gx * load(state, at + U) + gy * load(state, at + V)
            store(state, at + GX, gx)
            store(state, at + GY, gy)
            store(state, at + RESIDUAL, warped - moved - load(first, y * pitch + x))
            inverse = splat(-1) / (gx * gx + gy * gy + splat(p.FLAT_GRADIENT))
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
def _update_dual(
    state: Floats, flow: int, dual: int, across: Vector, down: Vector, below: Vector
) -> None:
    """`across` and `down` are the dual step, or zero where the image ends in that direction."""
    here = load(state, flow)
    along_x = (_from_right(here, load(state, flow + BLOCK)) - here) * across
    along_y = (below - here) * down
    # The small term keeps the root's argument positive, and clear of slow subnormal numbers.
    norm = rough_sqrt(along_x * along_x + (along_y * along_y + splat(1e-20)))
    shrink = rough_reciprocal(splat(1) + norm)
    store(state, dual, (load(state, dual) + along_x) * shrink)
    store(state, dual + LANES, (load(state, dual + LANES) + along_y) * shrink)


@_inline
def _update_row(state: Floats, row: int, step: int, dual_steps: Floats, down: Vector) -> Vector:
    """Update this row's flow and then the duals of the row above; give the squared change."""
    theta = splat(p.THETA)
    change = ux_before = vx_before = splat(0)
    for block in range(step // BLOCK):
        at = row + block * BLOCK
        above = at - step
        u, v = load(state, at + U), load(state, at + V)
        gx, gy = load(state, at + GX), load(state, at + GY)
        pull = (load(state, at + RESIDUAL) + gx * u + gy * v) * load(state, at + INVERSE)
        pull = minimum(maximum(pull, splat(-p.DATA_STEP)), splat(p.DATA_STEP))
        ux, vx = load(state, at + UX), load(state, at + VX)
        uy = load(state, at + UY) - load(state, above + UY)
        vy = load(state, at + VY) - load(state, above + VY)
        du = gx * pull + theta * (ux - _from_left(ux_before, ux) + uy)
        dv = gy * pull + theta * (vx - _from_left(vx_before, vx) + vy)
        ux_before, vx_before = ux, vx
        change = change + du * du + dv * dv
        u, v = u + du, v + dv
        store(state, at + U, u)
        store(state, at + V, v)
        across = load(dual_steps, block * LANES)
        _update_dual(state, above + U, above + UX, across, down, u)
        _update_dual(state, above + V, above + VX, across, down, v)
    return change


@_kernel
def iterate(state: Floats, dual_steps: Floats, count: int) -> float:
    """Each iteration follows the last one row behind, while that row is in cache."""
    height, step = state.shape[0] - 1 - SPARE_ROWS, state.shape[1] * BLOCK
    change = splat(0)
    for front in range(height + count):
        # The row below the image takes part only to bring the last row's duals up to date.
        for y in range(min(front, height), max(front - count, -1), -1):
            down = splat(p.DUAL_STEP if 0 < y < height else 0)
            row_change = _update_row(state, (y + 1) * step, step, dual_steps, down)
            if y == front - count + 1 and y < height:
                change = change + row_change
    return float(total(change))


@_kernel
def restart(state: Floats, flow: Floats) -> None:
    """Set the flow from 2 x height x padded width, and zero the duals."""
    _, height, pitch = flow.shape
    for pixel in range(0, height * pitch, LANES):
        at = (pixel + pitch) * PLANES
        store(state, at + U, load(flow, pixel))
        store(state, at + V, load(flow, height * pitch + pixel))
        for dual in (UX, UY, VX, VY):
            store(state, at + dual, splat(0))


@_kernel
def read_flow(state: Floats, flow: Floats) -> None:
    _, height, pitch = flow.shape
    for pixel in range(0, height * pitch, LANES):
        at = (pixel + pitch) * PLANES
        store(flow, pixel, load(state, at + U))
        store(flow, height * pitch + pixel, load(state, at + V))
