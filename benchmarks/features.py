"""The backbones beside the same weights in eager float32, from the same decoded frames."""

import numpy as np
import torch
from torch.nn import functional

from benchmarks.harness import Bench, report, rgb_frames, timed
from mlbcli.core.names import Crop, Stream
from mlbcli.models.backbones import i3d, per_frame
from mlbcli.models.backbones.catalogue import find_weights
from mlbcli.models.backbones.i3d_network import Pool, same_padding


class PlainPool(torch.nn.Module):
    """Zero padding and one 3-D pooling, as other I3D ports do it."""

    def __init__(self, pool: Pool) -> None:
        super().__init__()
        self.size, self.step = (
            (pool.span, pool.side, pool.side),
            (pool.stride, pool.side_stride, pool.side_stride),
        )

    def forward(self, video, time):
        height, width = (
            same_padding(side, self.size[1], self.step[1]) for side in video.shape[-2:]
        )
        return functional.max_pool3d(
            functional.pad(video, (*width, *height, *time)), self.size, self.step
        )


def _centres(frames: np.ndarray, device: str) -> torch.Tensor:
    return (
        torch.tensor(frames[:, 16:240, 115:339], device=device).permute(0, 3, 1, 2).contiguous()
        / 127.5
        - 1
    )


def _eager_inception(weights, device):
    network = per_frame.load_network("inception_v3.tv_in1k", weights).to(device)

    def encode(frames):
        batches = (_centres(frames[at : at + 192 : 3], device) for at in range(0, len(frames), 192))
        return torch.cat(
            [network(functional.interpolate(b, 299, mode="bicubic")) for b in batches]
        ).cpu()

    return encode


def _eager_i3d(weights, device):
    network = i3d.load_network(Stream.RGB, weights).to(device)
    for pool in [module for module in network.modules() if isinstance(module, Pool)]:
        pool.forward = PlainPool(pool).forward
    return lambda frames: network([_centres(frames, device).transpose(0, 1)[None]], len(frames))[
        0
    ].cpu()


def _weights_file(bench: Bench, name: str):
    path = bench.cache / f"{name}.safetensors"
    if name == "i3d" and not path.exists():
        from safetensors.torch import save_file

        from tests.support.i3d_weights import kinetics_state

        save_file(kinetics_state(), path)
    return path if path.exists() else None


def compare(bench: Bench, name: str) -> None:
    weights = find_weights(name, Stream.RGB, _weights_file(bench, name), bench.scratch)
    backbone = weights.load(Crop.CENTRE, bench.device)
    eager = (_eager_i3d if name == "i3d" else _eager_inception)(weights.path, bench.device)
    joined = np.concatenate([rgb_frames(path) for path in bench.footage("[!h]*")])
    for count in (175, 2750) if bench.on_gpu else (175,):
        frames = np.resize(joined, (count, *joined.shape[1:]))

        def ours(frames=frames):
            (steps,) = backbone.encode(
                [range(len(frames))], lambda wanted: ((n, frames[n]) for n in sorted(set(wanted)))
            )
            return torch.tensor(steps.features).float()

        cosine = float(functional.cosine_similarity(ours(), eager(frames)).min())
        repeats = 3 if bench.on_gpu else 1
        ours_s, eager_s = timed(ours, repeats), timed(lambda frames=frames: eager(frames), repeats)
        report(
            name,
            frames=count,
            frames_per_s=count / ours_s,
            eager_frames_per_s=count / eager_s,
            ratio=eager_s / ours_s,
            least_cosine=cosine,
        )


def run(bench: Bench) -> None:
    for name in ("inception-v3", "i3d"):
        compare(bench, name)
