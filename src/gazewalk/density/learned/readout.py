"""The small network that turns the backbone's features into a raw saliency map. recipes/train_readout.py trains it."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from gazewalk.density.learned.backbone import LAYERS, WIDTH
from gazewalk.density.saliency_calibration import CELLS, FEATURE_CELLS

FEATURES, COMPONENTS = len(LAYERS) * WIDTH, 64


class Readout(nn.Module):
    """It takes patch features as [picture, row, column, feature]."""

    def __init__(self) -> None:
        super().__init__()
        self.narrow = nn.Linear(FEATURES, 64)
        self.around = nn.Sequential(
            nn.GELU(), nn.Conv2d(64, 32, 3, padding=1, padding_mode="replicate"), nn.GELU(), nn.Conv2d(32, 16, 1)
        )
        self.on_grid = nn.Sequential(nn.GELU(), nn.Conv2d(16, 8, 1), nn.GELU(), nn.Conv2d(8, 1, 1))
        # The features' principal components, at unit variance. Fine-tuning gives each of them a weight.
        self.principal = nn.Linear(FEATURES, COMPONENTS).requires_grad_(False)

    @classmethod
    def of(cls, weights: Mapping[str, np.ndarray]) -> "Readout":
        readout = cls()
        readout.load_state_dict({name: torch.tensor(weights[name]) for name in readout.state_dict()})
        return readout.eval().requires_grad_(False)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """The raw map's logarithm on the calibration's grid, as [picture, y, x]."""
        hidden = self.around(self.narrow(features).permute(0, 3, 1, 2))
        return self.on_grid(functional.interpolate(hidden, (CELLS, CELLS), mode="bilinear"))[:, 0]

    def components(self, features: torch.Tensor) -> torch.Tensor:
        """As [picture, component, y, x]."""
        found = self.principal(features).permute(0, 3, 1, 2)
        return functional.interpolate(found, (FEATURE_CELLS, FEATURE_CELLS), mode="bilinear", antialias=True)
