"""A network with the scanpath design of DeepGaze III (Kümmerer, Bethge & Wallis 2022), as an outside model.

python recipes/neural_peer.py study.toml

It is our own retraining from the paper's description, and not the published model. In place of that one's image
network it takes the study's density, as our models do. A study file uses it with
`outside = "neural_peer.py:Network"`. It needs PyTorch.
"""

import sys

import numpy as np
import torch
from torch import nn

import gazewalk as gw
from gazewalk.analysis.intervals import clustered_mean

LAGS, SCALE_DEG = 4, 8.0
EPOCHS, BATCH, RATE, RIVALS, VALIDATED_EVERY = 8, 32, 6e-3, 127, 10


def centers(size, cells):
    """As [cell, (x, y)], row by row."""
    steps = (torch.arange(cells) + 0.5) / cells
    return torch.cartesian_prod(steps, steps).flip(1) * torch.tensor(size)


def recent(positions):
    """The last fixations, latest first, and NaN where there are fewer."""
    return np.vstack([positions[::-1], np.full((LAGS, 2), np.nan)])[:LAGS].astype(np.float32)


class Layers(nn.Module):
    """They treat each place on its own, as 1 × 1 convolutions do."""

    def __init__(self):
        super().__init__()
        self.scanpath = nn.Sequential(nn.Linear(4 * LAGS, 128), nn.SiLU(), nn.Linear(128, 16), nn.SiLU())
        self.selection = nn.Sequential(nn.Linear(19, 128), nn.SiLU(), nn.Linear(128, 16), nn.SiLU(), nn.Linear(16, 1))

    def forward(self, places, log_density, fixations, size):
        """Logits for places as [fixation, place, (x, y)]. Their position on the image stands for the centre bias."""
        offsets = (places[:, :, None] - fixations[:, None]) / SCALE_DEG
        distances = offsets.norm(dim=3, keepdim=True)
        history = torch.cat([offsets, distances, distances.isfinite()], dim=3).nan_to_num().flatten(2)
        inputs = [self.scanpath(history), log_density[..., None], 2 * places / size[:, None] - 1]
        return self.selection(torch.cat(inputs, dim=2))[..., 0] + log_density


class Examples:
    """Each scored fixation's cell, with the fixations before it and its trial's map."""

    def __init__(self, examples):
        self.maps = torch.tensor(np.array([trial.density.ravel() for trial, _ in examples]))
        self.cells, self.sizes = len(examples[0][0].density), torch.tensor([trial.size_deg for trial, _ in examples])
        rows = [
            (k, recent(positions[:n]), positions[n] / trial.size_deg)
            for k, (trial, table) in enumerate(examples)
            for positions in [table[["x", "y"]].to_numpy()]
            for n in np.flatnonzero(table["scored"])
        ]
        self.trial, self.before, shares = (torch.tensor(np.array(each)) for each in zip(*rows, strict=True))
        column, row = (shares * self.cells).long().clip(max=self.cells - 1).T
        self.fixated, self.grid = row * self.cells + column, centers((1.0, 1.0), self.cells)

    def loss(self, layers, chosen, generator):
        """The fixated cell competes with a few others, drawn near the eyes and on the map, in place of all."""
        maps, sizes, before = self.maps[self.trial[chosen]], self.sizes[self.trial[chosen]], self.before[chosen]
        across, down = ((self.grid[: self.cells, 0] * sizes[:, [k]] - before[:, 0, [k]]) ** 2 for k in (0, 1))
        near = (4 + down[:, :, None] + across[:, None]).flatten(1).reciprocal()
        proposal = sum(each / each.sum(dim=1, keepdim=True) for each in (near * maps, near, maps)) / 3
        quantiles = torch.rand(len(chosen), RIVALS, generator=generator)
        rivals = torch.searchsorted(proposal.cumsum(dim=1), quantiles).clip(max=self.cells**2 - 1)
        cells = torch.cat([self.fixated[chosen, None], rivals], dim=1)
        logits = layers(self.grid[cells] * sizes[:, None], (maps.gather(1, cells) * self.cells**2).log(), before, sizes)
        return -(logits - proposal.gather(1, cells).log()).log_softmax(dim=1)[:, 0].sum()


class Network:
    def __init__(self, seed=1):
        self.seed = seed

    def train(self, examples):
        """It keeps the epoch that does best on a tenth of these trials."""
        with torch.random.fork_rng():
            torch.manual_seed(self.seed)
            self.layers = Layers()
        data, generator = Examples(examples), torch.Generator().manual_seed(self.seed)
        is_validation = (torch.randperm(len(examples), generator=generator) % VALIDATED_EVERY == 0)[data.trial]
        training, validation = torch.where(~is_validation)[0], torch.where(is_validation)[0]
        optimiser, steps = torch.optim.AdamW(self.layers.parameters(), weight_decay=0.05), -(-len(training) // BATCH)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=EPOCHS * steps, pct_start=0.1)
        epochs = []
        for _ in range(EPOCHS):
            for chosen in training[torch.randperm(len(training), generator=generator)].split(BATCH):
                optimiser.zero_grad()
                (data.loss(self.layers, chosen, generator) / BATCH).backward()
                nn.utils.clip_grad_norm_(self.layers.parameters(), 1.0)
                optimiser.step()
                schedule.step()
            with torch.no_grad():
                same_rivals = torch.Generator().manual_seed(self.seed)
                loss = sum(data.loss(self.layers, chosen, same_rivals) for chosen in validation.split(BATCH))
            epochs.append((loss, {name: each.clone() for name, each in self.layers.state_dict().items()}))
        self.layers.load_state_dict(min(epochs, key=lambda epoch: epoch[0])[1])

    @torch.no_grad()
    def predict(self, trial, history):
        density, before = torch.tensor(trial.density), torch.tensor(recent(history[["x", "y"]].to_numpy()))[None]
        places, size = centers(trial.size_deg, len(density)), torch.tensor([trial.size_deg])
        pieces = zip(places.split(2048), (density.ravel() * density.numel()).log().split(2048), strict=True)
        logits = [self.layers(some[None], logs[None], before, size)[0] for some, logs in pieces]  # these stay in cache
        return torch.cat(logits).reshape(density.shape).numpy()


def main():
    """Score the held-out trials alone. `gazewalk run` also simulates them, which takes a network many times as long."""
    study = gw.load_study(sys.argv[1])
    test, maps = study.data.take(study.held_out[0]), study.densities()
    scores = study.prepared(gw.outside_model(Network)).score(test, maps)
    gains = scores["spatial_bits"] + np.log2(maps.cells**2)
    found = clustered_mean(gains, gains.notna().astype(float), scores[["subject", "image"]])
    print("Held out, the network gains {mean:.2f} bits a fixation ({low:.2f} to {high:.2f})".format(**found))


if __name__ == "__main__":
    main()
