"""The small network that turns the backbone's features into a raw saliency map. recipes/train_readout.py trains it."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from gazewalk.density.learned.backbone import LAYERS, WIDTH
from gazewalk.density.saliency_calibration import CELLS, FEATURE_CELLS

FEATURES, COMPONENTS, MEMBERS = len(LAYERS) * WIDTH, 64, 3


class Member(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.narrow = nn.Linear(FEATURES, 64)
        self.around = nn.Sequential(
            nn.GELU(),
            nn.Conv2d(64, 32, 3, padding=1, padding_mode="replicate"),
            nn.GELU(),
            nn.Conv2d(32, 4 * 12, 1),
            nn.PixelShuffle(2),  # a patch's features also say where in it something lies
        )
        self.on_grid = nn.Sequential(nn.GELU(), nn.Conv2d(12, 8, 1), nn.GELU(), nn.Conv2d(8, 1, 1))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """A map on the calibration's grid that sums to 1, as [picture, y, x]."""
        hidden = self.around(self.narrow(features).permute(0, 3, 1, 2))
        logits = self.on_grid(functional.interpolate(hidden, (CELLS, CELLS), mode="bilinear"))
        return logits.flatten(1).softmax(dim=1).reshape(-1, CELLS, CELLS)


class Readout(nn.Module):
    """The mean of a few networks that were trained apart. It takes features as [picture, row, column, feature]."""

    def __init__(self) -> None:
        super().__init__()
        self.members = nn.ModuleList(Member() for _ in range(MEMBERS))
        # The features' principal components, at unit variance. Fine-tuning gives each of them a weight.
        self.principal = nn.Linear(FEATURES, COMPONENTS).requires_grad_(False)

    @classmethod
    def of(cls, weights: Mapping[str, np.ndarray]) -> Readout:
        readout = cls()
        readout.load_state_dict({name: torch.tensor(weights[name]) for name in readout.state_dict()})
        return readout.eval().requires_grad_(False)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return torch.stack([member(features) for member in self.members]).mean(dim=0)

    def components(self, features: torch.Tensor) -> torch.Tensor:
        """As [picture, component, y, x]."""
        found = self.principal(features).permute(0, 3, 1, 2)
        return functional.interpolate(found, (FEATURE_CELLS, FEATURE_CELLS), mode="bilinear", antialias=True)
