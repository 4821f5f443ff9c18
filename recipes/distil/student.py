"""The small network: a 2-D front, gated blocks over time, and attentive pooling."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from distil.teacher import SIZE

BINS = 80


@dataclass(frozen=True)
class Shape:
    """The widths of the layers. The speed on one core bounds them, sooner than the file's size does."""

    front: int = 32
    width: int = 256
    hidden: int = 384
    blocks: int = 10
    kernel: int = 5
    pooled: int = 768
    heads: int = 8


class Student(nn.Module):
    """Embeds centred filter banks of shape (batch, frames, 80).

    A frame hears only 1 s on either side, so that any window can be pooled from the frames of one pass.
    """

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        half, double = shape.front // 2, shape.front * 2
        self.front = nn.Sequential(
            _patches(1, half, 5, stride=(2, 2)),
            _patches(half, shape.front, 3, stride=(1, 1)),
            _patches(shape.front, shape.front, 3, stride=(1, 2)),
            _Residual(shape.front),
            _patches(shape.front, double, 3, stride=(2, 2)),
        )
        self.narrowed = nn.Linear(double * BINS // 8, shape.width)
        self.blocks = nn.Sequential(*(_GatedBlock(shape) for _ in range(shape.blocks)), nn.LayerNorm(shape.width))
        self.widened = nn.Linear(shape.width, shape.pooled)
        self.attention = nn.Linear(shape.pooled, shape.heads)
        self.output = nn.Sequential(nn.BatchNorm1d(2 * shape.pooled), nn.Linear(2 * shape.pooled, SIZE))

    def forward(self, fbank: Tensor) -> Tensor:
        return self.pool(self.frames(fbank))

    def frames(self, fbank: Tensor) -> Tensor:
        """Shape (batch, frames / 4, pooled)."""
        patches = self.front(fbank[:, None]).permute(0, 2, 3, 1).flatten(2)
        return self.widened(self.blocks(self.narrowed(patches))).relu()

    def pool(self, frames: Tensor) -> Tensor:
        """Each head weighs the frames in its own way, and gives the mean and deviation of its own channels."""
        weights = self.attention(frames).float().softmax(1)[..., None]
        by_head = frames.unflatten(2, (self.attention.out_features, -1))
        weighted = weights * by_head
        mean, square = weighted.sum(1), (weighted * by_head).sum(1)
        deviation = (square - mean * mean).clamp(min=1e-4).sqrt()
        return self.output(torch.cat([mean.flatten(1), deviation.flatten(1)], 1))


def _patches(inputs: int, outputs: int, size: int, stride: tuple[int, int], rectified: bool = True) -> nn.Module:
    """A convolution whose stride is over time and then over frequency."""
    layers = [nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)]
    return nn.Sequential(*layers, *([nn.ReLU(inplace=True)] if rectified else []))


class _Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first = _patches(channels, channels, 3, stride=(1, 1))
        self.second = _patches(channels, channels, 3, stride=(1, 1), rectified=False)

    def forward(self, x: Tensor) -> Tensor:
        return (x + self.second(self.first(x))).relu()


class _GatedBlock(nn.Module):
    """Mixes each channel over time, and then the channels of each frame. Time comes before channels."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        size, padding = (shape.kernel, 1), (shape.kernel // 2, 0)
        self.over_time = nn.Conv2d(shape.width, shape.width, size, padding=padding, groups=shape.width)
        self.normalised = nn.LayerNorm(shape.width)
        self.gate, self.value = nn.Linear(shape.width, shape.hidden), nn.Linear(shape.width, shape.hidden)
        self.back = nn.Linear(shape.hidden, shape.width)

    def forward(self, x: Tensor) -> Tensor:
        mixed = self.normalised(self.over_time(x[:, :, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1).flatten(2))
        return x + self.back(functional.silu(self.gate(mixed)) * self.value(mixed))
