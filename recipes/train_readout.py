"""Train the readout of the learned saliency on OSIE (Xu et al. 2014).

gazewalk fetch osie --stimuli
python recipes/train_readout.py osie/study.toml src/gazewalk/density/learned/readout.npz

It takes about 17 minutes of one core and 4 GB. Most of that goes to the backbone's features, which are kept in
`--features` for another try.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

import gazewalk as gw
from gazewalk.data.pictures import open_picture
from gazewalk.data.public.osie import TRAINING_IMAGES, VALIDATION_IMAGES
from gazewalk.data.stimulus_folder import colours_of
from gazewalk.density.clouds import with_uniform_share
from gazewalk.density.learned.backbone import checksum, load_backbone, patch_features
from gazewalk.density.learned.readout import COMPONENTS, Readout
from gazewalk.density.saliency_calibration import CELLS, blurring

PATCHES = 1000
BLUR = 0.008  # of the longer side
EPOCHS, BATCH, RATE, DECAY, DROPOUT = 8, 4, 2e-3, 0.3, 0.1
GREY = np.array([[0.299], [0.587], [0.114]], np.float32)


def features_of(study, image, is_varied, folder):
    """A varied copy is mirrored, smaller and, half of the time, grey. That helps the readout on others' pictures."""
    if not (path := folder / f"{image}-{int(is_varied)}.npy").exists():
        colours, patches = colours_of(open_picture(study.stimuli.find(str(image)))), PATCHES
        if is_varied:
            rng = np.random.default_rng(image)
            colours, patches = colours[:, ::-1], int(PATCHES * rng.uniform(0.5, 1))
            colours = np.broadcast_to(colours @ GREY, colours.shape) if rng.random() < 0.5 else colours
        np.save(path, patch_features(load_backbone(), colours, patches).half().numpy())
    return torch.from_numpy(np.load(path))[None]


def examples(study, images, copies, folder):
    """Each one's features, and the fixations in each cell without each trial's first."""
    found = []
    for image in images:
        viewed = study.data.recorded.select(image=image)
        rows, columns = viewed.cells(CELLS)
        counts = np.bincount(rows * CELLS + columns, viewed.on_image & (viewed.position_in_trial > 0), CELLS**2)
        counts = torch.tensor(counts, dtype=torch.float32).reshape(CELLS, CELLS)
        found += [(features_of(study, image, each, folder), counts.flip(1) if each else counts) for each in copies]
    return found


class Head(torch.nn.Module):
    """The calibration with a fixed blur and an exponent of 1, in a form that PyTorch can differentiate."""

    def __init__(self, aspect):
        super().__init__()
        self.down, self.across = (
            torch.tensor(each.clip(1e-12), dtype=torch.float32) for each in blurring(aspect, BLUR)
        )
        self.squares = ((torch.arange(CELLS) + 0.5) / CELLS - 0.5) ** 2 / 2
        self.center = torch.nn.Parameter(torch.full((2,), 0.4))

    @property
    def calibration(self):
        return BLUR, 1.0, *(20 * self.center)

    def forward(self, raw, counts):
        """The fixations' summed gain over a uniform map, in bits."""
        blurred, (*_, across, down) = self.down @ raw @ self.across.T, self.calibration
        weights = blurred * torch.exp(-across * self.squares - down * self.squares[:, None])
        return (counts * torch.log2(with_uniform_share(weights / weights.sum(), CELLS) * CELLS**2)).sum()


def train(training, validation, aspect, seed):
    torch.manual_seed(seed)
    readout, head, fixations = Readout(), Head(aspect), np.mean([float(counts.sum()) for _, counts in training])
    groups = [{"params": readout.parameters(), "weight_decay": DECAY}, {"params": head.parameters(), "weight_decay": 0}]
    optimiser, steps = torch.optim.AdamW(groups), -(-len(training) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=EPOCHS * steps, pct_start=0.15)
    for epoch in range(EPOCHS):
        for batches in zip(*(torch.randperm(len(training)).split(BATCH) for _ in readout.members), strict=True):
            optimiser.zero_grad()
            for member, batch in zip(readout.members, batches, strict=True):
                for features, counts in (training[k] for k in batch):
                    kept = functional.dropout(torch.ones(features.shape[-1]), DROPOUT)
                    (-head(member(features * kept)[0], counts) / (BATCH * fixations)).backward()
                torch.nn.utils.clip_grad_norm_(member.parameters(), 1.0)
            optimiser.step()
            schedule.step()
        with torch.no_grad():
            bits = sum(head(readout(features.float())[0], counts) for features, counts in validation)
        print(
            f"Epoch {epoch + 1}: {bits / sum(counts.sum() for _, counts in validation):.3f} bits on validation",
            flush=True,
        )
    return readout, head


def set_principal_components(readout, training):
    patches = torch.cat([features[0, ::4, ::4].flatten(0, 1) for features, _ in training]).float()
    variances, axes = torch.linalg.eigh(torch.cov(patches.T))
    readout.principal.weight[:] = (axes / variances.clip(1e-9).sqrt()).T.flip(0)[:COMPONENTS]
    readout.principal.bias[:] = -readout.principal.weight @ patches.mean(dim=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--features", type=Path, default=Path("features"))
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    given.features.mkdir(exist_ok=True)
    study = gw.load_study(given.study)
    training = examples(study, TRAINING_IMAGES, (False, True), given.features)
    validation = examples(study, VALIDATION_IMAGES, (False,), given.features)
    readout, head = train(training, validation, np.divide(*study.data.size[0]), given.seed)
    with torch.no_grad():
        set_principal_components(readout, training)
        weights = {name: each.half().numpy() for name, each in readout.state_dict().items()}
        calibration = np.round([float(each) for each in head.calibration], 3)
    np.savez_compressed(given.out, **weights, calibration=calibration, backbone_checksum=checksum(load_backbone()))


if __name__ == "__main__":
    main()
