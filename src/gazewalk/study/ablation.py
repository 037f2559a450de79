"""What each mechanism is worth, and how far back a model needs to remember."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gazewalk.analysis.comparison import paired_differences
from gazewalk.analysis.intervals import clustered_mean
from gazewalk.analysis.shortfalls import gain_profiles, scored_saccades
from gazewalk.errors import InputError
from gazewalk.models.memory import spatial_bits_remembering
from gazewalk.models.model import Model
from gazewalk.runs.cases import Case
from gazewalk.runs.results import Results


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


def profiles(results: Results, models: Sequence[str]) -> pd.DataFrame:
    """These models' held-out spatial gains by fixation number, amplitude and turning angle."""
    parts = [
        scored_saccades(test, bits["spatial_bits"] + np.log2(case.maps.cells**2)).assign(
            source=results.label(case.model.name, case.density)
        )
        for case, (test, bits) in results.held_out_bits.items()
        if case.model.name in models
    ]
    return gain_profiles(pd.concat(parts, ignore_index=True))


def _bits_by_memory(results: Results, case: Case, orders: Sequence[int]) -> pd.DataFrame:
    test, posterior = results.study.data.take(case.test_trials), results.posteriors.get(case)
    model = (case.fit.model if posterior else case.model).completed_on(case.training, case.maps)
    values = model.values(posterior.draws.mean() if posterior else {})
    memories = {str(order): order for order in orders} | {"all": int(test.counts.max())}
    bits = {
        name: spatial_bits_remembering(model, test, case.maps, values, order) + np.log2(case.maps.cells**2)
        for name, order in memories.items()
    }
    labels = test.trials[["subject", "image"]].take(test.trial_of[test.position_scored]).reset_index(drop=True)
    return labels.assign(density=case.density, converged=not posterior or posterior.converged, **bits)


def markov_order(results: Results, model: str, orders: Sequence[int]) -> pd.DataFrame:
    """Held-out spatial gains and losses when only the last fixations are remembered, at posterior means."""
    cases = [case for case in results.held_out_cases if case.model.name == model]
    table = pd.concat(results.each(lambda case, _: _bits_by_memory(results, case, orders), cases), ignore_index=True)
    rows = []
    for density, own in table.groupby("density", sort=False):
        weights, clusters = pd.Series(1.0, own.index), own[["subject", "image"]]
        for order in [*map(str, orders), "all"]:
            lost = {
                f"lost_{name}": value
                for name, value in clustered_mean(own["all"] - own[order], weights, clusters).items()
            }
            rows.append(
                {
                    "density": density,
                    "remembered": order,
                    **clustered_mean(own[order], weights, clusters),
                    **lost,
                    "converged": own["converged"].all(),
                }
            )
    return pd.DataFrame(rows)
