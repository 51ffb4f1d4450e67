"""Launching a network's hundreds of kernels in one call, as Python is slower than a GPU."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

# Each graph keeps its inputs on the GPU. Shapes beyond this many are launched kernel by kernel.
MOST_GRAPHS = 48


def rounded_up(size: int) -> int:
    """To one of four sizes an octave, so that shapes recur and little is padding."""
    step = 1 << max(size.bit_length() - 3, 0)
    return -(-size // step) * step


@dataclass(frozen=True)
class _Recording:
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    output: Tensor


class Replayed:
    """`work` on a GPU, as one CUDA graph for each shape of inputs that comes a second time.

    The first time is its warm-up. `work` must never wait for the GPU, nor branch on a tensor's
    values. Inputs may be on the CPU. All calls must come from one thread.
    """

    def __init__(self, work: Callable[..., Tensor], device: torch.device) -> None:
        self.work, self.device = work, device
        self.seen: set[object] = set()
        self.recordings: dict[object, _Recording] = {}

    def __call__(self, *inputs: Tensor) -> Tensor:
        shapes = tuple((each.shape, each.dtype) for each in inputs)
        with torch.cuda.device(self.device):
            if shapes not in self.recordings:
                uploaded = [each.to(self.device, non_blocking=True, copy=True) for each in inputs]
                if shapes not in self.seen or len(self.recordings) == MOST_GRAPHS:
                    self.seen.add(shapes)
                    return self.work(*uploaded)
                self.recordings[shapes] = self._record(uploaded)
            recording = self.recordings[shapes]
            for held, new in zip(recording.inputs, inputs, strict=True):
                held.copy_(new, non_blocking=True)
            recording.graph.replay()
            return recording.output.clone()

    def _record(self, inputs: list[Tensor]) -> _Recording:
        # Graphs run one at a time and their outputs are copied at once, so they can share memory.
        pool = next((each.graph.pool() for each in self.recordings.values()), None)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool, torch.cuda.Stream(), "thread_local"):
            output = self.work(*inputs)
        return _Recording(graph, inputs, output)
