"""Search for a template in a scene, guided by likeness to it, on the Interiors data (Bujia et al. 2022).

python recipes/guided_search.py fixations.csv.gz data_images

The table is in pixels and ms, with the columns target_x, target_y, template and saccades_allowed. The folder has
`images` and `templates`, as in the authors' repository, NeuroLIAA/sibs.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy import ndimage, signal

import gazewalk as gw
from gazewalk.analysis.intervals import clustered_mean

GEOMETRY = {"position_unit": "px", "duration_unit": "ms", "size_px": (1024, 768), "pixels_per_degree": 32}
OBSERVERS, GRID = range(1, 21), 64  # enough for one fit to them all
TEMPLATE_PX, MOST_SACCADES = 72, 12


@gw.factor(guidance=gw.Prior(mean=0, sd=2, low=-10, high=10), falloff=gw.Prior(mean=8, sd=10, low=0.5, high=60))
def guided(target, step, p):
    """Places like the template attract, and less so the farther they are from the fixation."""
    return target.maps.likeness ** (p.guidance * np.exp(-target.amplitude / p.falloff))


@gw.factor(reach=gw.Prior(mean=0, sd=2, low=-10, high=10))
def short_saccades(target, step, p):
    """Both models have this, so that guidance cannot gain by merely making saccades shorter."""
    return (1 + target.amplitude) ** p.reach


def likeness(picture, template):
    """exp(10 r) for the template's correlation r with each place, blurred by how far saccades miss."""
    picture, template = (np.asarray(Image.open(each).convert("L"), float) for each in (picture, template))
    mean, square = (ndimage.uniform_filter(picture**power, template.shape) for power in (1, 2))
    scores = (template - template.mean()) / template.std()
    covariance = signal.correlate(picture - picture.mean(), scores, "same", "fft") / template.size
    correlation = (covariance / np.sqrt((square - mean**2).clip(0) + 25)).clip(-1, 1)
    return ndimage.gaussian_filter(np.exp(10 * ndimage.maximum_filter(correlation, 16)), 16)


def as_long_as_allowed(data):
    """Observed trials end on the target. Simulated ones must not know when that was."""
    starts = data.first(1).export().drop(columns="index")
    rows = starts.merge(pd.DataFrame({"index": range(1, MOST_SACCADES + 2)}), how="cross")
    rows = rows[rows["index"] <= rows["saccades_allowed"].astype(float) + 1]
    return gw.Scanpaths(
        data.trials,
        data.size,
        rows.groupby(["subject", "image", "trial"], sort=False).size().to_numpy(),
        rows[["index", "x", "y"]].assign(duration=rows["duration"] / 1000).reset_index(drop=True),
        data.went_on,
    )


def found_by_saccade(data):
    """Among the trials that allowed so many saccades, the share with a fixation on the target by then."""
    table = data.table.astype(dict.fromkeys(["target_x", "target_y", "saccades_allowed"], float))
    misses = abs(table[["x", "y"]].to_numpy() * GEOMETRY["pixels_per_degree"] - table[["target_x", "target_y"]])
    table["hit"] = (table["index"] - 1).where(misses.max(axis=1) <= TEMPLATE_PX / 2)
    trials = table.groupby(["subject", "image", "trial"])[["hit", "saccades_allowed"]].min()
    return {k: (trials["hit"][trials["saccades_allowed"] >= k] <= k).mean() for k in range(1, MOST_SACCADES + 1)}


def main():
    data = gw.read_fixations(sys.argv[1], **GEOMETRY, cleaning={"keep": {"subject": list(OBSERVERS)}})
    folder = Path(sys.argv[2])
    templates = data.trials.groupby("image")["template"].first()
    is_held_out = data.trials["image"].isin(np.random.default_rng(1).permutation(templates.index)[::4]).to_numpy()
    training, test = data.take(~is_held_out), data.take(is_held_out)
    alike = {
        image: likeness(folder / "images" / f"{image}.jpg", folder / "templates" / template)
        for image, template in templates.items()
    }
    # A map from other observers' fixations would give the target away to both models.
    maps = gw.image_densities(folder / "images", training=training, method="learned", grid=GRID)
    maps = maps.with_maps(likeness=gw.densities_from_arrays(alike, grid=GRID))

    bits, found = {}, {"observed": found_by_saccade(test)}
    for name, mechanisms in {"unguided": [short_saccades], "guided": [short_saccades, guided]}.items():
        model = gw.model("scenewalk2023", mechanisms=mechanisms)
        fit = gw.fit(model, training, maps, seed=1, sampler="map")
        print(f"{name}, converged: {fit.converged}", fit.draws.mean().round(2).to_dict())
        bits[name] = model.score(test, maps, fit)["spatial_bits"] + np.log2(GRID**2)
        found[name] = found_by_saccade(model.simulate(as_long_as_allowed(test), maps, fit, seed=1, repeats=10))
    lead = bits["guided"] - bits["unguided"]
    gain = clustered_mean(lead, lead.notna().astype(float), test.table[["subject", "image"]])
    print("\nHeld out, in bits a fixation:", {name: round(each.mean(), 2) for name, each in bits.items()})
    print("Guidance gains {mean:.2f} (95% interval {low:.2f} to {high:.2f})".format(**gain))
    print("\nThe share of targets found by each saccade:", pd.DataFrame(found).round(2).T.to_string(), sep="\n")


if __name__ == "__main__":
    main()
