"""A learnt table of offsets to a generator's logits."""

import torch
from torch import Tensor, nn

# An entry is in few batches, so it must move further in each than a weight does.
_GAIN = 30.0


class Codebook(nn.Module):
    """The class, and the signs of the noise's last `bits` values, pick an entry.

    A category is a scattered set of cells, which dense layers are very slow to learn by heart.
    """

    powers: Tensor

    def __init__(self, bits: int, classes: int, width: int) -> None:
        super().__init__()
        self.entries = nn.Parameter(torch.zeros(max(classes, 1) << bits, width))
        self.register_buffer("powers", 2 ** torch.arange(bits), persistent=False)

    def forward(self, latent: Tensor, condition: Tensor | None) -> Tensor:
        index = ((latent[:, -len(self.powers) :] > 0) * self.powers).sum(1)
        if condition is not None:
            index = index + condition.argmax(1) * 2 ** len(self.powers)
        return _GAIN * nn.functional.embedding(index, self.entries)
