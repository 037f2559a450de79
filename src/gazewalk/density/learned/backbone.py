"""DINOv2's features of a picture (Oquab et al. 2024)."""

from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional
from transformers import Dinov2Model
from transformers.utils import logging

from gazewalk.arrays import Singles
from gazewalk.errors import InputError

NAME, REVISION = "facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056"
LAYERS, WIDTH = (3, 6, 9, 12), 384
_PATCH_PX, _FEWEST_A_SIDE = 14, 4
_MEAN, _SD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # of red, green and blue, as the backbone was trained
DOWNLOAD = f"hf download {NAME} --revision {REVISION} --local-dir FOLDER"


@cache
def load_backbone(folder: Path | None = None) -> Dinov2Model:
    """From a folder, or else from Hugging Face or its cache. It goes to a GPU if there is one."""
    if folder and not (folder / "config.json").is_file():
        raise InputError(f"{folder} does not hold the backbone of the learned saliency. Fill it with: {DOWNLOAD}")
    logging.disable_progress_bar()
    try:
        model = Dinov2Model.from_pretrained(folder or NAME, revision=REVISION, use_safetensors=True)
    except OSError as error:
        raise InputError(
            f"The backbone of the learned saliency could not be loaded from {folder or 'Hugging Face'}. On a computer "
            f"with a network, run `{DOWNLOAD}`, and give that folder as the backbone."
        ) from error
    return model.eval().requires_grad_(False).to(torch.accelerator.current_accelerator(True) or "cpu")


def patch_features(backbone: Dinov2Model, colours: Singles, patches: int) -> torch.Tensor:
    """From [y, x, RGB] between 0 and 1 to [row, column, feature], with each layer's features standardised."""
    aspect = colours.shape[1] / colours.shape[0]
    rows, columns = np.sqrt([patches / aspect, patches * aspect]).round().clip(_FEWEST_A_SIDE, patches / _FEWEST_A_SIDE)
    shape = int(rows), int(columns)
    pixels = torch.tensor((colours - _MEAN) / _SD, dtype=torch.float32).permute(2, 0, 1)[None]
    pixels = functional.interpolate(pixels, [side * _PATCH_PX for side in shape], mode="bicubic", antialias=True)
    states = backbone(pixels.to(backbone.device), output_hidden_states=True).hidden_states
    layers = [functional.layer_norm(states[layer][0, 1:], [WIDTH]) for layer in LAYERS]
    return torch.cat(layers, dim=1).reshape(*shape, -1).cpu()


def checksum(backbone: Dinov2Model) -> float:
    """Of its weights, however they were saved."""
    return sum(float(each.abs().sum()) for each in backbone.parameters())
