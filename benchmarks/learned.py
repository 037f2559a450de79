"""How well the learned saliency predicts, alone, as a prior and through `predict`.

python benchmarks/learned.py [--interiors MATLABCODE]

MATLABCODE is that folder of NeuroLIAA/sibs, which has the Interiors pictures and other models' maps of them.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import SHARED
from PIL import Image

import gazewalk as gw
from gazewalk.analysis.intervals import clustered_mean
from gazewalk.data.scanpaths import concatenate
from gazewalk.data.stimulus_folder import Pictures
from gazewalk.density.base import ReadyDensities
from gazewalk.density.center_bias import center_bias
from gazewalk.density.grid import resampled
from gazewalk.density.raw_maps import Saliency
from gazewalk.density.saliency import cross_calibrated
from gazewalk.density.saliency_calibration import CELLS, RawMap

PIXELS = {"position_unit": "px", "duration_unit": "ms"}
OTHERS = {"DeepGaze II": "deepgaze", "SAM-ResNet": "sam_resnet", "SAM-VGG": "sam_vgg"} | {
    f"Judd {k}": f"judd_model_{k}" for k in range(1, 6)
}


def gains(data, maps):
    table = data.table[["image"]].assign(bits=np.log2(maps.at_fixations(data) * maps.cells**2))
    return table[data.position_scored]


def show(name, *tables):
    table = pd.concat(tables, ignore_index=True)
    estimate = clustered_mean(table["bits"], pd.Series(1.0, table.index), table[["image"]])
    print(f"{name:52}" + "{mean:.3f} bits a fixation ({low:.2f} to {high:.2f})".format(**estimate), flush=True)


def osie():
    folder = SHARED / "data/osie/stimuli"
    data = gw.read_fixations(folder.parent / "fixations.csv", **PIXELS, size_px=(800, 600), pixels_per_degree=24)
    earlier, test = data.select(image=range(1001, 1051)), data.select(image=range(1051, 1101))
    shipped = gw.image_densities(folder, method="learned")
    show("OSIE 1051–1100: learned, as shipped", gains(test, shipped))
    for name, fine_tune in {"calibrated": False, "fine-tuned": True}.items():
        maps = gw.image_densities(folder, method="learned", training=earlier, fine_tune=fine_tune)
        show(f"  {name} on 1001–1050", gains(test, maps))
    show("  other observers", gains(test, gw.estimate_densities(test)))

    def joined(observers):
        """The prior's weight, the bandwidth and the calibration all come from 1001–1050."""
        training = earlier.select(subject=observers)
        prior = gw.image_densities(folder, method="learned", training=training)
        maps = gw.estimate_densities(data.select(subject=observers), training=training, prior=prior)
        return gains(test.select(subject=observers), maps)

    show("  other observers with the learned prior", joined(range(1, 16)))
    show("  the same in studies of two observers", *(joined([k, k % 15 + 1]) for k in range(1, 16)))
    for saliency in ("learned", "graph"):
        predictions = {
            (image,): gw.predict_scanpaths(
                folder / f"{image}.jpg", seed=1, pixels_per_degree=24, observers=100, saliency=saliency
            )
            for image in test.trials["image"].unique()
        }
        heat = ReadyDensities(["image"], {key: each.heat for key, each in predictions.items()}, 128)
        show(f"  the heat map of 100 observers on the {saliency} map", gains(test, heat))
        for name, each in {
            "simulated": concatenate([each.scanpaths for each in predictions.values()]),
            "observed": test,
        }.items():
            amplitude, duration = gw.saccades(each)["amplitude"].mean(), each.column("duration").mean()
            print(f"    {name}: mean amplitude {amplitude:.1f}°, mean duration {duration:.3f} s")


class FromFiles:
    """Another model's maps in the place of our raw ones, so that they are calibrated by the same code."""

    fine_tune, shipped = False, Saliency().shipped

    def __init__(self, folder):
        self.files = {"grayscale" + path.name.partition("grayscale")[2]: path for path in folder.glob("*.jpg")}

    def raw_map(self, picture):
        values = np.asarray(Image.open(self.files[picture.name]).convert("L"), float)
        return RawMap.from_nodes(resampled(values, CELLS), 4 / 3)

    def raw_maps(self, pictures):
        return list(map(self.raw_map, pictures))


def interiors(folder):
    """Each image's map is calibrated on the other images' fixations."""
    table, pictures = SHARED / "data/interiors/fixations.csv.gz", Pictures(folder / "data_images/images")
    data = gw.read_fixations(
        table, **PIXELS, size_px=(1024, 768), pixels_per_degree=32, cleaning={"drop": {"subject": [52]}}
    )  # a copy of 18
    show(
        "Interiors: learned, as shipped",
        gains(data, gw.image_densities(folder / "data_images/images", method="learned")),
    )
    models = {"learned": Saliency("learned"), "fine-tuned": Saliency("learned", fine_tune=True), "graph": Saliency()}
    models |= {name: FromFiles(folder / "saliency" / place) for name, place in OTHERS.items()}
    for name, saliency in models.items():
        show(f"  {name}, calibrated", gains(data, cross_calibrated(pictures, saliency, data, [], 128)))
    show("  the centre bias", gains(data, center_bias(data, 128)))
    show("  other observers", gains(data, gw.estimate_densities(data)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--interiors", type=Path)
    interiors(given) if (given := parser.parse_args().interiors) else osie()
