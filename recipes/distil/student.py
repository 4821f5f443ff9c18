"""The small network: a 2-D front, gated blocks over time, and attentive pooling."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from distil.teacher import SIZE

BINS = 80
STEP = 4
"""How many frames of the filter bank make one of the student's."""


@dataclass(frozen=True)
class Shape:
    """The widths of the layers. The speed on one core bounds them, sooner than the file's size does."""

    front: int = 32
    width: int = 320
    hidden: int = 384
    blocks: int = 8
    kernel: int = 5
    pooled: int = 768
    heads: int = 8


class Student(nn.Module):
    """Embeds centred filter banks of shape (batch, frames, 80).

    A frame hears only 1 s on either side, so that any window can be pooled from the frames of one pass.
    """

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        double = shape.front * 2
        self.front = nn.Sequential(
            _Patches(1, double, (5, 9), stride=(2, 4)),
            nn.ReLU(inplace=True),
            _Patches(double, shape.front, (3, 3)),
            _Residual(shape.front),
            _Patches(shape.front, double, (2, 6), stride=(2, 2)),
            nn.ReLU(inplace=True),
        )
        self.narrowed = nn.Sequential(nn.Linear(double * BINS // 8, shape.width), nn.LayerNorm(shape.width))
        self.blocks = nn.ModuleList(_GatedBlock(shape) for _ in range(shape.blocks))
        self.normalised = nn.LayerNorm(shape.width)
        self.widened = nn.Linear(shape.width, shape.pooled)
        self.attention = nn.Linear(shape.pooled, shape.heads)
        self.output = nn.Sequential(nn.BatchNorm1d(2 * shape.pooled), nn.Linear(2 * shape.pooled, SIZE))

    def forward(self, fbank: Tensor) -> Tensor:
        return self.pool(self.layers(fbank)[-1])

    def layers(self, fbank: Tensor) -> list[Tensor]:
        """What the front gives, and each block, and last the frames that are pooled: (batch, steps, channels)."""
        layers = [self.narrowed(self.front(fbank[:, None]).permute(0, 2, 3, 1).flatten(2))]
        for block in self.blocks:
            layers.append(block(layers[-1]))
        return [*layers, self.widened(self.normalised(layers[-1])).relu()]

    def pool(self, frames: Tensor) -> Tensor:
        """Each head weighs the frames in its own way, and gives the mean and deviation of its own channels."""
        weights = self.attention(frames).float().softmax(1)[..., None]
        by_head = frames.unflatten(2, (self.attention.out_features, -1))
        weighted = weights * by_head
        mean, square = weighted.sum(1), (weighted * by_head).sum(1)
        deviation = (square - mean * mean).clamp(min=1e-4).sqrt()
        return self.output(torch.cat([mean.flatten(1), deviation.flatten(1)], 1))


class _Patches(nn.Linear):
    """A convolution over time and then frequency, whose weights are a matrix, as the optimiser needs."""

    def __init__(self, inputs: int, outputs: int, size: tuple[int, int], stride: tuple[int, int] = (1, 1)) -> None:
        super().__init__(inputs * size[0] * size[1], outputs)
        nn.init.kaiming_normal_(self.weight, nonlinearity="linear")
        self.kernel, self.stride, self.padding = (outputs, *size, inputs), stride, [(own - 1) // 2 for own in size]

    def forward(self, x: Tensor) -> Tensor:
        weights = self.weight.view(self.kernel).permute(0, 3, 1, 2)
        return functional.conv2d(x, weights, self.bias, self.stride, self.padding)


class _Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first, self.second = _Patches(channels, channels, (3, 3)), _Patches(channels, channels, (3, 3))

    def forward(self, x: Tensor) -> Tensor:
        return (x + self.second(self.first(x.relu()).relu_())).relu_()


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
