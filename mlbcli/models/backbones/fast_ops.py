"""Equal, faster forms of operations that take most of an eager network's time on a GPU."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode


def convolve_relu(
    values: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sequence[int],
    padding: Sequence[int],
) -> Tensor:
    """cuDNN can add the bias and clip as it writes, which saves two passes over memory."""
    ones, zeros = [1] * len(stride), [0] * len(stride)
    if values.is_cuda:
        values = values.to(weight.dtype)
        return torch.cudnn_convolution_relu(values, weight, bias, stride, padding, ones, 1)
    return torch.convolution(values, weight, bias, stride, padding, ones, False, zeros, 1).relu_()


class ConvolutionRelu(nn.Module):
    def __init__(self, convolution: nn.Conv2d) -> None:
        super().__init__()
        self.convolution = convolution

    @staticmethod
    def can_hold(layer: nn.Module) -> bool:
        return type(layer) is nn.Conv2d and layer.groups == 1 and layer.dilation == (1, 1)

    def forward(self, values: Tensor) -> Tensor:
        layer = self.convolution
        padding = list(map(int, layer.padding))
        return convolve_relu(values, layer.weight, layer.bias, layer.stride, padding)


def sliding_maximum(values: Tensor, axis: int, span: int, stride: int) -> Tensor:
    """Pooling along one axis. PyTorch's own also writes out where each maximum lay."""
    first, *others = values.unfold(axis, span, stride).unbind(-1)
    for other in others:
        first = first.maximum(other)
    return first


def fold_space(values: Tensor) -> Tensor:
    """Each 2x2 block of the last two axes as channels, with the channels last in memory.

    Folding both an input and its kernel turns a stride of two into one. Tensor cores want
    channels in eights, which the three colours alone are far from.
    """
    blocks = values.unflatten(3, (-1, 2)).unflatten(5, (-1, 2)).permute(0, 2, 3, 5, 4, 6, 1)
    return functional.pad(blocks, (0, values.shape[1] % 2)).flatten(4).permute(0, 4, 1, 2, 3)


def _average_pool(values: Tensor, *arguments: Any, **options: Any) -> Tensor:
    if arguments or options != {"kernel_size": 3, "stride": 1, "padding": 1}:
        return functional.avg_pool2d(values, *arguments, **options)
    box = values.new_full((values.shape[1], 1, 3, 3), 1 / 9)
    return functional.conv2d(values, box, padding=1, groups=len(box))


def _max_pool(values: Tensor, kernel_size: Any, **options: Any) -> Tensor:
    plain = {"stride": 2, "padding": 0, "dilation": 1, "ceil_mode": False, "return_indices": False}
    if kernel_size != 3 or plain | options != plain or "stride" not in options:
        return functional.max_pool2d(values, kernel_size, **options)
    return sliding_maximum(sliding_maximum(values, 2, 3, 2), 3, 3, 2)


class FastPooling(TorchFunctionMode):
    """Replaces Inception's two kinds of pooling, which its blocks call as functions."""

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        if function is functional.avg_pool2d:
            function = _average_pool
        elif function is functional.max_pool2d:
            function = _max_pool
        return function(*arguments, **(options or {}))
