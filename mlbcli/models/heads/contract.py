"""What every head must do, checked on made-up features."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from safetensors.torch import load, save
from torch import Tensor, nn

from mlbcli.core.errors import MlbError
from mlbcli.models.heads.catalogue import MakeHead
from mlbcli.models.heads.own import blaming

# Even the longest clip is padded, and the shortest has one step.
_STEPS, _LENGTHS = 25, [23, 1, 2, 9]
_PADDING = 1e4
# A layer that starts at zero would hide every fault before it, so all weights are nudged.
_NUDGE = 0.01
# Sums in another order differ by less than this share of the largest logit.
_TOLERANCE = 1e-4


def check_contract(
    name: str, make: MakeHead, width: int, classes: int, per_step: bool
) -> list[str]:
    """Refuses a head that breaks it. Gives the parameters whose gradient happened to be zero."""
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(0)
        trial = _Trial(name, make, width, classes, per_step)
        trial.check_independence()
        idle = trial.check_gradients()
        trial.check_saving()
    return idle


class _Trial:
    def __init__(self, name: str, make: MakeHead, width: int, classes: int, per_step: bool) -> None:
        self.name, self.classes, self.per_step = name, classes, per_step
        self.head, self.twin = make(width, classes), make(width, classes)
        self.require(
            isinstance(self.head, nn.Module),
            f"it must be a torch.nn.Module, not {type(self.head).__name__}",
        )
        self.trained = {key: p for key, p in self.head.named_parameters() if p.requires_grad}
        self.require(bool(self.trained), "it has no parameters to train")
        self.require(
            not any(map(nn.parameter.is_lazy, self.trained.values())),
            "its layers must get their sizes when it is built, so none may be lazy",
        )
        with torch.no_grad():
            for parameter in self.trained.values():
                parameter.add_(torch.randn_like(parameter), alpha=_NUDGE)
        self.mask = torch.arange(_STEPS) < torch.tensor(_LENGTHS)[:, None]
        noise = torch.randn(*self.mask.shape, width)
        self.features = torch.where(self.mask[..., None], noise, _PADDING)

    def require(self, holds: bool, breach: str) -> None:
        if not holds:
            raise MlbError(f"The head {self.name} breaks the head contract: {breach}.")

    @contextmanager
    def doing(self, what: str) -> Iterator[None]:
        with blaming(f"The head {self.name} breaks the head contract: it failed {what}"):
            yield

    def logits(
        self, head: nn.Module, clips: slice = slice(None), steps: int = _STEPS
    ) -> list[Tensor]:
        """Of each clip, without those of its padding."""
        features, mask = self.features[clips, :steps].clone(), self.mask[clips, :steps].clone()
        lengths, mode = _LENGTHS[clips], "training" if head.training else "eval"
        with self.doing(f"in {mode} mode, on features of shape {tuple(features.shape)} and a mask"):
            logits = head(features, mask)
        self.require(
            isinstance(logits, Tensor) and logits.is_floating_point(),
            f"it must return one tensor of floats, not {getattr(logits, 'dtype', type(logits))}",
        )
        axes = "batch x time x classes" if self.per_step else "batch x classes"
        wanted = (len(lengths), *([steps] if self.per_step else []), self.classes)
        self.require(
            logits.shape == wanted,
            f"for this task its logits must have the shape {axes}, {wanted}, "
            f"not {tuple(logits.shape)}",
        )
        rows = [own[:n] if self.per_step else own for own, n in zip(logits, lengths, strict=True)]
        self.require(
            all(own.isfinite().all() for own in rows),
            f"its logits hold NaN or infinity, for clips of {lengths} in {steps} steps",
        )
        return rows

    @torch.no_grad()
    def check_independence(self) -> None:
        together = self.logits(self.head.eval())
        self.require(
            all(map(_same, together, self.logits(self.head))),
            "in eval mode, the same input gives other logits each time",
        )
        for clip, length in enumerate(_LENGTHS):
            (padded,), (alone,) = (
                self.logits(self.head, slice(clip, clip + 1), steps) for steps in (_STEPS, length)
            )
            self.require(_same(padded, alone), "padding changes its logits. Use the mask")
            self.require(
                _same(together[clip], padded), "the other clips in a batch change a clip's logits"
            )

    def check_gradients(self) -> list[str]:
        # Eval mode drops no layer at random. Training may end an epoch with a batch of one clip.
        for is_training, clips in ((False, slice(None)), (True, slice(None)), (True, slice(1))):
            loss = torch.cat(self.logits(self.head.train(is_training), clips)).square().sum()
            self.require(loss.requires_grad, "no gradient flows back from its logits")
            with self.doing("to compute gradients"):
                loss.backward()
        idle = []
        for key, parameter in self.trained.items():
            self.require(
                parameter.grad is not None,
                f'no gradient reaches "{key}". Use it, remove it or freeze it',
            )
            assert parameter.grad is not None
            self.require(not parameter.grad.is_sparse, f'the gradient of "{key}" is sparse')
            self.require(
                bool(parameter.grad.isfinite().all()), f'the gradient of "{key}" is NaN or infinite'
            )
            if not parameter.grad.any():
                idle.append(key)
        self.require(len(idle) < len(self.trained), "every gradient is zero")
        return idle

    @torch.no_grad()
    def check_saving(self) -> None:
        with self.doing("to be saved and loaded"):
            state = {key: each.clone().contiguous() for key, each in self.head.state_dict().items()}
            self.twin.load_state_dict(load(save(state)))
        self.require(
            all(map(_same, self.logits(self.head.eval()), self.logits(self.twin.eval()))),
            "saving and loading changes its logits. Keep all state in parameters and buffers",
        )


def _same(first: Tensor, second: Tensor) -> bool:
    return bool((first - second).abs().max() <= _TOLERANCE * second.abs().max().clamp(min=0.1))
