"""TV-L1's inner loops in Triton, for a batch of frame pairs.

Every array is slots x height x width x channels, so that a pixel's channels are one load. Flow is
float32. The duals and the warped gradient are float16, which saves a third of the memory traffic
and adds no measurable error.

Neighbouring programs read each other's pixels, so no kernel works in place: pair n owns slots 2n
and 2n + 1 of the flow and the duals, and a kernel reads one and writes the other. A job is a row
of (flow slot, dual slot, iteration count, change).
"""

import triton
import triton.language as tl

from mlbcli.video.flow import median_network as network
from mlbcli.video.flow import parameters as p

JOB_FIELDS = tl.constexpr(4)
# Changes are summed as integers of this many to a px², so that the order of adding cannot matter.
CHANGE_UNITS = tl.constexpr(2.0**30)
# Keeps the residual of a very large flow inside float16's range.
_COARSE_UNIT = tl.constexpr(64.0)
_THETA = tl.constexpr(p.THETA)
_DATA_STEP = tl.constexpr(p.DATA_STEP)
_DUAL_STEP = tl.constexpr(p.DUAL_STEP)
_CUBIC_A = tl.constexpr(p.CUBIC_A)
_FLAT_GRADIENT = tl.constexpr(p.FLAT_GRADIENT)
_LONGEST_PASS = tl.constexpr(p.LONGEST_PASS)
_WINDOW = tl.constexpr(network.WINDOW)
_RADIUS = tl.constexpr(network.RADIUS)
_INPUT_ROWS = tl.constexpr(network.INPUT_ROWS)
_OUTPUT_ROWS = tl.constexpr(network.OUTPUT_ROWS)
_STEP_COUNT = tl.constexpr(len(network.STEPS))
_STEPS = tl.constexpr(tuple(tuple(step) for step in network.STEPS))
_MEDIANS = tl.constexpr(network.MEDIANS)

# Sizes stay run-time values, so that every level of every video shares one compiled kernel.
_kernel = triton.jit(do_not_specialize=["height", "width", "rows"])


@triton.jit
def _channels(array, pixel, count: tl.constexpr):
    return array + (pixel[:, None] * count + tl.arange(0, count)[None, :])


@triton.jit
def _split4(packed):
    even, odd = tl.split(tl.reshape(packed.to(tl.float32), (packed.shape[0], 2, 2)))
    first, third = tl.split(even)
    second, fourth = tl.split(odd)
    return first, second, third, fourth


@triton.jit
def _join4(first, second, third, fourth):
    joined = tl.join(tl.join(first, third), tl.join(second, fourth))
    return tl.reshape(joined, (first.shape[0], 4))


@triton.jit
def _cubic_weights(t):
    rest = 1 - t
    first, last = t * rest * rest * _CUBIC_A, rest * t * t * _CUBIC_A
    second = (t * (_CUBIC_A + 2) - (_CUBIC_A + 3)) * t * t + 1
    return first, second, 1 - first - second - last, last


@_kernel
def fill_texture(frames, texture, height, width, block: tl.constexpr):
    """Interleave each pair's second frame with its derivatives: pairs x height x width x 4."""
    area = height * width
    pair = tl.program_id(1).to(tl.int64)
    pixel = tl.minimum(tl.program_id(0) * block + tl.arange(0, block), area - 1)
    y, x = pixel // width, pixel % width
    at = frames + (pair + 1) * area + pixel
    along_x = tl.load(at + tl.where(x < width - 1, 1, 0)) - tl.load(at - tl.where(x > 0, 1, 0))
    along_y = tl.load(at + tl.where(y < height - 1, width, 0))
    along_y -= tl.load(at - tl.where(y > 0, width, 0))
    value = tl.load(at)
    texel = _join4(value, along_x * 0.5, along_y * 0.5, value)
    tl.store(_channels(texture + pair * area * 4, pixel, 4), texel)


@_kernel
def warp(jobs, frames, texture, flow, linear, height, width, block: tl.constexpr):
    """Write the warped gradient, and the residual's constant part as the sum of two halves."""
    area = height * width
    slot = tl.load(jobs + tl.program_id(1) * JOB_FIELDS)
    first_pixel = slot // 2 * area
    pixel = tl.minimum(tl.program_id(0) * block + tl.arange(0, block), area - 1)
    u, v = tl.split(tl.load(_channels(flow + slot * area * 2, pixel, 2)))
    at_x, at_y = pixel % width + u, pixel // width + v
    left, top = tl.floor(at_x), tl.floor(at_y)
    across, down = _cubic_weights(at_x - left), _cubic_weights(at_y - top)
    sampled = tl.zeros((block, 4), tl.float32)
    for row in tl.static_range(4):
        y = top.to(tl.int32) + (row - 1)
        for column in tl.static_range(4):
            x = left.to(tl.int32) + (column - 1)
            inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
            texels = _channels(texture + first_pixel * 4, y * width + x, 4)
            sampled += tl.load(texels, inside[:, None], 0.0) * (across[column] * down[row])[:, None]
    warped, gx, gy, _ = _split4(sampled)
    gx, gy = gx.to(tl.float16), gy.to(tl.float16)
    residual = warped - gx * u - gy * v - tl.load(frames + first_pixel + pixel)
    coarse = (residual / _COARSE_UNIT).to(tl.float16)
    fine = (residual - coarse.to(tl.float32) * _COARSE_UNIT).to(tl.float16)
    packed = _join4(gx, gy, coarse, fine)
    tl.store(_channels(linear + first_pixel * 4, pixel, 4), packed)


@_kernel
def median(jobs, flow, height, width, block: tl.constexpr):
    """A lane takes one component of a column of outputs."""
    pitch = width * 2
    slot = tl.load(jobs + tl.program_id(1) * JOB_FIELDS)
    source, target = flow + slot * height * pitch, flow + (slot ^ 1) * height * pitch
    lane = tl.program_id(0) * block + tl.arange(0, block)
    top, x, component = lane // pitch * _OUTPUT_ROWS, lane % pitch // 2, lane % 2
    values = ()
    for row in tl.static_range(_INPUT_ROWS):
        y = tl.minimum(tl.maximum(top + (row - _RADIUS), 0), height - 1)
        for column in tl.static_range(_WINDOW):
            clamped = tl.minimum(tl.maximum(x + (column - _RADIUS), 0), width - 1)
            values += (tl.load(source + (y * pitch + clamped * 2 + component)),)
    for step in tl.static_range(_STEP_COUNT):
        if _STEPS[step][0]:
            values += (tl.maximum(values[_STEPS[step][1]], values[_STEPS[step][2]]),)
        else:
            values += (tl.minimum(values[_STEPS[step][1]], values[_STEPS[step][2]]),)
    for row in tl.static_range(_OUTPUT_ROWS):
        at = (top + row) * pitch + lane % pitch
        tl.store(target + at, values[_MEDIANS[row]], top + row < height)


@triton.jit
def _load_row(flow, duals, linear, pixel, inside):
    return (
        tl.load(_channels(flow, pixel, 2), inside[:, None], 0.0),
        tl.load(_channels(duals, pixel, 4), inside[:, None], 0.0),
        tl.load(_channels(linear, pixel, 4), inside[:, None], 0.0),
    )


@triton.jit
def _unpack_row(flow, duals, linear):
    u, v = tl.split(flow)
    ux, uy, vx, vy = _split4(duals)
    gx, gy, coarse, fine = _split4(linear)
    inverse = -_reciprocal(gx * gx + gy * gy + _FLAT_GRADIENT)
    return u, v, ux, uy, vx, vy, gx, gy, coarse * _COARSE_UNIT + fine, inverse


@triton.jit
def _reciprocal(positive):
    """Cheaper than a division, which checks its range."""
    inverse_root = tl.rsqrt(positive)
    return inverse_root * inverse_root


@triton.jit
def _update_dual(dual_x, dual_y, here, below, to_right, across, down):
    along_x, along_y = (tl.gather(here, to_right, 0) - here) * across, (below - here) * down
    shrink = _reciprocal(1 + tl.sqrt(along_x * along_x + along_y * along_y))
    return (dual_x + along_x) * shrink, (dual_y + along_y) * shrink


@triton.jit
def _advance(row, above, to_left, to_right, across, down):
    """Update a row's flow and then the duals of the row above, which is thereby finished."""
    u, v, ux, uy, vx, vy, gx, gy, residual, inverse = row
    pull = tl.minimum(tl.maximum((residual + gx * u + gy * v) * inverse, -_DATA_STEP), _DATA_STEP)
    du = gx * pull + (ux - tl.gather(ux, to_left, 0) + uy - above[3]) * _THETA
    dv = gy * pull + (vx - tl.gather(vx, to_left, 0) + vy - above[5]) * _THETA
    u, v = u + du, v + dv
    u_dual = _update_dual(above[2], above[3], above[0], u, to_right, across, down)
    v_dual = _update_dual(above[4], above[5], above[1], v, to_right, across, down)
    return (u, v) + row[2:], above[:2] + u_dual + v_dual + above[6:], du * du + dv * dv


@triton.jit
def _iterate_tile(
    job, flow, duals, linear, height, width, rows, count: tl.constexpr, lanes: tl.constexpr
):
    """Stream down a tile with `count` iterations in registers, each one row behind the last.

    Every iteration spoils one more pixel on each side, so tiles overlap by that margin.
    """
    area = height * width
    flow_slot, dual_slot = tl.load(job), tl.load(job + 1)
    flow_in, flow_out = flow + flow_slot * area * 2, flow + (flow_slot ^ 1) * area * 2
    duals_in, duals_out = duals + dual_slot * area * 4, duals + (dual_slot ^ 1) * area * 4
    linear += flow_slot // 2 * area * 4

    lane = tl.arange(0, lanes)
    to_left, to_right = (lane + (lanes - 1)) % lanes, (lane + 1) % lanes
    x = tl.program_id(0) * (lanes - 2 * count) - count + lane
    in_image = (x >= 0) & (x < width)
    owned = in_image & (lane >= count) & (lane < lanes - count)
    across = tl.where((x >= 0) & (x < width - 1), _DUAL_STEP, 0.0)
    top = tl.program_id(1) * rows
    bottom = tl.minimum(top + rows, height)

    change = tl.zeros((lanes,), tl.int64)
    held = ()
    for _ in tl.static_range(count):
        held += ((tl.zeros((lanes,), tl.float32),) * 10,)
    start = tl.maximum(top - count, 0)
    ahead = _load_row(flow_in, duals_in, linear, start * width + x, in_image)
    for front in range(start, bottom + count):
        row = _unpack_row(*ahead)
        # Asked for a row early, to arrive while this one is computed.
        wanted = in_image & (front + 1 < tl.minimum(height, bottom + count))
        ahead = _load_row(flow_in, duals_in, linear, (front + 1) * width + x, wanted)
        waiting = ()
        for iteration in tl.static_range(count):
            y = front - iteration
            down = tl.where((y > 0) & (y < height), _DUAL_STEP, 0.0)
            moved, row, squared = _advance(row, held[iteration], to_left, to_right, across, down)
            waiting += (moved,)
        held = waiting
        is_counted = owned & (y >= top) & (y < bottom)
        change += tl.where(is_counted, squared * CHANGE_UNITS, 0.0).to(tl.int64)
        pixel, finished = (y - 1) * width + x, (owned & (y > top))[:, None]
        tl.store(_channels(flow_out, pixel, 2), tl.join(row[0], row[1]), finished)
        tl.store(_channels(duals_out, pixel, 4), _join4(row[2], row[3], row[4], row[5]), finished)
    tl.atomic_add(job + 3, tl.sum(change), sem="relaxed")


@_kernel
def iterate(jobs, flow, duals, linear, height, width, rows, lanes: tl.constexpr):
    job = jobs + tl.program_id(2) * JOB_FIELDS
    wanted = tl.load(job + 2)
    for count in tl.static_range(1, _LONGEST_PASS + 1):
        if (wanted == count) & (tl.program_id(0) * (lanes - 2 * count) < width):
            _iterate_tile(job, flow, duals, linear, height, width, rows, count, lanes)
