"""What each mechanism is worth, and where a model fails."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gazewalk.analysis.comparison import paired_differences
from gazewalk.analysis.shortfalls import gain_profiles, scored_saccades
from gazewalk.errors import InputError
from gazewalk.models.model import Model
from gazewalk.runs.fits import Fits
from gazewalk.runs.results import Results
from gazewalk.runs.simulations import source_label


def ablated(model: Model, switches: Sequence[str] = ()) -> dict[str, Model]:
    """The model without each of these mechanisms, or of all that it has."""
    if not model.switches:
        raise InputError(f"The model {model.name} has no mechanisms to turn off. Name another.")
    return {
        switch: model.variant(f"{model.name} without {switch}", off=[switch]) for switch in switches or model.switches
    }


def worth(results: Results, model: Model, variants: dict[str, Model]) -> pd.DataFrame:
    """The held-out bits a fixation that are lost when a mechanism is off and the rest is fitted again."""
    scores, parts = results.scores, []
    for switch, variant in variants.items():
        measure = "spatial" if variant.timer is model.timer else "temporal"
        for density, own in scores.groupby("density", sort=False):
            pair = pd.concat([own[own["model"] == each.name] for each in (variant, model)])
            found = paired_differences(pair).query(f"measure == '{measure}'").drop(columns=["first", "second"])
            parts.append(found.assign(mechanism=switch, density=density, meaning=model.switches[switch].meaning))
    columns = ["mechanism", "density", "measure", "mean", "low", "high", "trials", "converged", "meaning"]
    return pd.concat(parts, ignore_index=True).reindex(columns=columns)


def profiles(fits: Fits, models: Sequence[str]) -> pd.DataFrame:
    """These models' held-out spatial gains by fixation number, amplitude and turning angle."""
    parts = [
        scored_saccades(test, bits["spatial_bits"] + np.log2(case.maps.cells**2)).assign(
            source=source_label(fits.study, case.model.name, case.density)
        )
        for case, (test, bits) in fits.held_out_bits.items()
        if case.model.name in models
    ]
    return gain_profiles(pd.concat(parts, ignore_index=True))
