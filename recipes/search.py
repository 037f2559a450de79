"""Chapter 4 of Rothkegel (2018): the targets' spectra, and how they show in the patches that searchers fixate.

    python recipes/search.py [FIGURE]

Each scene is 1/f noise that hides all six targets. A simulated searcher puts half of the fixations near the target
that is sought and the rest anywhere. With the target "unknown", all of them fall anywhere.
"""

import sys
import tempfile

import numpy as np
import pandas as pd
from PIL import Image

import gazewalk as gw
from gazewalk.analysis.patches import patch_spectra
from gazewalk.analysis.spectra import amplitude_spectrum
from gazewalk.plots.search import plot_spectrum
from gazewalk.plots.style import panels, styled
from gazewalk.stimuli.embedding import grey_levels, rescaled
from gazewalk.stimuli.placement import target_positions
from gazewalk.stimuli.targets import TARGETS, search_target

WIDTH, HEIGHT, PIXELS_PER_DEGREE = 1200, 960, 38.6  # the thesis's display
GAMMA, ALPHA = 2.2, 0.15
JITTER_PX = 8


def scene_with_targets(rng):
    """A scene's luminance, and where each target lies."""
    frequency = np.hypot(np.fft.fftfreq(HEIGHT)[:, None], np.fft.rfftfreq(WIDTH))
    noise = np.fft.irfft2(np.fft.rfft2(rng.normal(size=(HEIGHT, WIDTH))) / np.maximum(frequency, 1 / WIDTH))
    scene = rescaled(np.clip(0.5 + 0.12 * noise / noise.std(), 0, 1), ALPHA)
    places = dict(zip(TARGETS, rng.permutation(target_positions(WIDTH, HEIGHT, rng)), strict=False))
    for name, (x, y) in places.items():
        # `embed_target` would rescale the scene once for each target.
        target = search_target(name, PIXELS_PER_DEGREE)
        reach = len(target) // 2
        scene[y - reach : y + reach + 1, x - reach : x + reach + 1] += ALPHA * target
    return scene, places


def searches(image, places, fixations, rng):
    for target in [*TARGETS, "unknown"]:
        positions = rng.random((fixations, 2)) * (WIDTH, HEIGHT)
        if target in places:
            positions[1::2] = places[target] + rng.normal(0, JITTER_PX, (fixations // 2, 2))
        yield pd.DataFrame(positions, columns=["x", "y"]).assign(subject=1, image=image, target=target, duration=250)


def run(scenes=25, fixations=40, seed=1):
    """The targets' spectra, the frequency at which each peaks, and the spectra of the fixated patches."""
    rng, trials = np.random.default_rng(seed), []
    with tempfile.TemporaryDirectory() as folder:
        for image in range(scenes):
            scene, places = scene_with_targets(rng)
            Image.fromarray(grey_levels(scene, GAMMA)).save(f"{folder}/{image}.png", compress_level=1)
            trials += searches(image, places, fixations, rng)
        data = gw.read_fixations(
            pd.concat(trials),
            position_unit="px",
            duration_unit="ms",
            size_px=(WIDTH, HEIGHT),
            pixels_per_degree=PIXELS_PER_DEGREE,
            conditions=["target"],
        )
        patches = patch_spectra(data, folder, by=["target"], gamma=GAMMA)

    spectra = (amplitude_spectrum(search_target(name, PIXELS_PER_DEGREE), PIXELS_PER_DEGREE, 405) for name in TARGETS)
    targets = pd.concat(spectra, keys=TARGETS, names=["target"]).reset_index("target").reset_index(drop=True)
    peaks = targets.loc[targets.groupby("target", sort=False)["amplitude"].idxmax(), ["target", "fx", "fy"]]
    peaks = peaks.assign(frequency=np.hypot(peaks["fx"], peaks["fy"])).reset_index(drop=True)
    return {"targets": targets, "peaks": peaks, "patches": patches}


def figure(tables):
    """As Fig. 4.8D: each target, its spectrum, and the spectrum at its searchers' fixations."""
    drawn, axes = panels(3 * len(TARGETS), size=(3.2, 2.5))
    for name, (picture, own, fixated) in zip(TARGETS, np.reshape(axes, (-1, 3)), strict=True):
        picture.imshow(search_target(name, PIXELS_PER_DEGREE), cmap="gray", vmin=-1, vmax=1)
        picture.set(title=name, xticks=[], yticks=[])
        plot_spectrum(tables["targets"].query("target == @name"), own, "amplitude")
        plot_spectrum(tables["patches"].query("target == @name"), fixated, "ratio", reach=0.5)
        own.set_title("its spectrum")
        fixated.set_title("fixated / control patches")
    return drawn


if __name__ == "__main__":
    results, path = run(), sys.argv[1] if len(sys.argv) > 1 else "search.png"
    print(results["peaks"].round(2).to_string(index=False))
    with styled():
        figure(results).savefig(path)
    print(f"Wrote {path}")
