"""How far the student is from the teacher. The layers that compare them are trained too, and are not exported."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from distil.batches import Batch
from distil.plan import Plan, between
from distil.teacher import SIZE, STAGES

_DEPTHS = (0, 0.25, 0.65)  # in the student's blocks, about as the earlier stages lie in the teacher's


class Loss(nn.Module):
    def __init__(self, plan: Plan) -> None:
        super().__init__()
        self._plan, shape = plan, plan.shape
        self._layers = [*(round(depth * shape.blocks) for depth in _DEPTHS), -1]
        self.to_stages = nn.ModuleList(
            [nn.Sequential(nn.LayerNorm(shape.width), _zeroed(shape.width, size)) for size in STAGES[:-1]]
        ).append(_zeroed(shape.pooled, STAGES[-1]))
        # The teacher places real calls apart from wideband voices. This takes up the difference.
        self.to_narrowband = _zeroed(SIZE, SIZE)

    def forward(self, layers: list[Tensor], embeddings: Tensor, batch: Batch, progress: float) -> Tensor:
        """The weighted sum, and then two of its terms: the embeddings' cosine distance, and the frames' error."""
        plan = self._plan
        *hints, frames = (
            functional.mse_loss(to_stage(layers[number]), stage)
            for number, to_stage, stage in zip(self._layers, self.to_stages, batch.stages.split(STAGES, 2), strict=True)
        )
        with torch.autocast(embeddings.device.type, enabled=False):
            distance, contrast = self._of_embeddings(embeddings.float(), batch)
        stages = between(plan.frames, progress) * frames + between(plan.hints, progress) * sum(hints)
        return torch.stack([distance + plan.contrast * contrast + stages, distance, frames])

    def _of_embeddings(self, embeddings: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        own = functional.normalize(embeddings + ~batch.wideband * self.to_narrowband(embeddings))
        sharpened = batch.all_embeddings.T / self._plan.temperature
        contrast = functional.cross_entropy(own @ sharpened, (batch.embeddings @ sharpened).softmax(1))
        return 1 - (own * batch.embeddings).sum(1).mean(), contrast


def _zeroed(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    for own in layer.parameters():
        nn.init.zeros_(own)
    return layer
