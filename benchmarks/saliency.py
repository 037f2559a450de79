"""The image saliency on OSIE (Xu et al. 2014), and the speed of the search statistics.

python benchmarks/saliency.py ../shared/data
"""

import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import SHARED, measured
from PIL import Image

import gazewalk as gw
from gazewalk.analysis.intervals import clustered_mean
from gazewalk.analysis.patches import patch_spectra
from gazewalk.analysis.search import performance_by_difficulty, search_performance
from gazewalk.data.scanpaths import concatenate
from gazewalk.density.saliency import image_densities, image_saliency


def timed(function, *arguments, **options):
    return np.array(measured(partial(function, *arguments, **options))[:2])


def mean_text(bits, data):
    estimate = clustered_mean(bits, pd.Series(1.0, bits.index), data.table[["image"]])
    return "{mean:.2f} bit a fixation ({low:.2f} to {high:.2f})".format(**estimate)


def saliency(folder):
    pictures = folder / "stimuli"
    data = gw.read_fixations(
        folder / "fixations.csv", position_unit="px", duration_unit="ms", size_px=(800, 600), pixels_per_degree=24
    )
    seconds = np.array([timed(image_saliency, path) for path in sorted(pictures.glob("*.jpg"))])
    print("A map takes {:.3f} s ({:.3f} s of processor time)".format(*seconds.mean(axis=0)), end=", ")
    print(f"and the slowest {seconds[:, 0].max():.3f} s")

    training, test = data.select(image=range(1001, 1051)), data.select(image=range(1051, 1101))
    maps, bits = image_densities(pictures), {}
    print("With the shipped calibration, the gain over the uniform map on images 1051–1100:")
    for name in ("center_bias", "density", "scenewalk2023"):
        scores = gw.model(name).prepare(training, maps).score(test, maps)
        bits[name] = scores["spatial_bits"] + np.log2(maps.cells**2)
        print(f"  {name}: {mean_text(bits[name], test)}")
    lead = bits["density"] - bits["center_bias"]
    wins = lead.groupby(test.table["image"]).mean() > 0
    print(f"  density − center_bias: {mean_text(lead, test)}, ahead on {wins.sum()} of {len(wins)} images")
    ceiling = gw.model("density").score(test, gw.estimate_densities(test))["spatial_bits"] + np.log2(maps.cells**2)
    print(f"  other observers' fixations, for comparison: {mean_text(ceiling, test)}")
    for name, paths in {
        "observed": test,
        "scenewalk2023": gw.model("scenewalk2023").simulate(test, maps, seed=1),
    }.items():
        amplitude = np.hypot(*np.diff(paths.fixations[["x", "y"]], axis=0).T)[paths.follows[1:]].mean()
        print(f"  {name}: mean amplitude {amplitude:.1f}°, mean duration {paths.column('duration').mean():.3f} s")


def search(folder):
    """Potsdam has no pictures or responses, so both are random."""
    data, rng = gw.load_study(folder / "study.toml").data, np.random.default_rng(1)
    levels = {"target": 6, "session": 8, "present": 2, "response": 2, "snr": 1000}
    made_up = {name: rng.integers(count, size=len(data.trials)).astype(str) for name, count in levels.items()}
    data = replace(data, trials=data.trials.assign(**made_up)[["subject", *levels, "image", "trial"]])
    with tempfile.TemporaryDirectory() as pictures:
        for image in data.trials["image"].unique():
            Image.fromarray(rng.integers(256, size=(960, 1200), dtype=np.uint8)).save(f"{pictures}/{image}.png")
        statistics = {
            "search_performance": lambda each: search_performance(each, ["target", "session"]),
            "performance_by_difficulty": lambda each: performance_by_difficulty(each, "snr", ["target"]),
            "patch_spectra": lambda each: patch_spectra(each, pictures, ["target"], gamma=2.2),
        }
        for name, statistic in statistics.items():
            once, tenfold = timed(statistic, data), timed(statistic, concatenate([data] * 10))
            print("{}: {:.2f} s ({:.2f} s of processor time)".format(name, *once), end=", ")
            print("and {:.1f} ({:.1f}) times that on ten times the data".format(*tenfold / once))


def main():
    data = Path(sys.argv[1]) if len(sys.argv) > 1 else SHARED / "data"
    saliency(data / "osie")
    search(data / "potsdam")


if __name__ == "__main__":
    main()
