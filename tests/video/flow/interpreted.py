"""Run with TRITON_INTERPRET=1, which must be set before the kernels are imported."""

import sys

import numpy as np
import torch
from triton.runtime.interpreter import InterpreterBuilder

from mlbcli.video.flow import gpu, parameters
from mlbcli.video.flow.cpu import CpuKernels
from mlbcli.video.flow.driver import solve
from tests.support.scenes import drifting, end_point_error


def each_kernel():
    """Two pairs with different counts, over several tiles in each direction."""
    gpu.BLOCK, gpu.MIN_ROWS = 2048, 12
    frames = drifting(3, 21, 45).astype(np.float32)
    start = np.random.default_rng(0).normal(0, 2, (2, 2, 21, 45)).astype(np.float32)
    level = gpu.GpuKernels("cpu").level(torch.tensor(frames), list(torch.tensor(start)))
    pairs, counts = np.int32([0, 1]), np.int32([3, 8])
    level.warp()
    level.median(pairs)
    changes = level.iterate(pairs, counts)
    for pair in pairs:
        reference = CpuKernels().level(frames[pair : pair + 2], list(start[:, pair : pair + 1]))
        reference.warp()
        reference.median(None)
        np.testing.assert_allclose(
            changes[pair], reference.iterate(None, counts[pair:])[0], rtol=2e-3
        )
        np.testing.assert_allclose(
            torch.stack(level.flow())[:, pair], np.concatenate(reference.flow()), atol=5e-3
        )


def whole_solve():
    """Two pyramid levels, through the shared driver."""
    # On so small a picture, each further warp magnifies rounding until the stop tests differ.
    parameters.WARPS = 2
    gpu.BLOCK, gpu.MIN_ROWS, gpu.TILE_LANES = 1024, 32, 64
    pair = drifting(2, 20, 27, (0.1, -0.05))
    ours = torch.stack(solve(gpu.GpuKernels("cpu"), pair), dim=-1).numpy()
    assert end_point_error(ours, np.stack(solve(CpuKernels(), pair), axis=-1)) < 0.005


def cast_mask(method, place):
    """Triton's interpreter makes integers of a mask that a scalar comparison has joined."""
    access = getattr(InterpreterBuilder, method)

    def call(builder, *arguments):
        arguments[place].data = arguments[place].data.astype(bool)
        return access(builder, *arguments)

    setattr(InterpreterBuilder, method, call)


if __name__ == "__main__":
    cast_mask("create_masked_load", 1)
    cast_mask("create_masked_store", 2)
    {"each_kernel": each_kernel, "whole_solve": whole_solve}[sys.argv[1]]()
