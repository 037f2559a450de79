"""How far back a model needs to remember."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gazewalk.analysis.intervals import clustered_mean
from gazewalk.models.memory import spatial_bits_remembering
from gazewalk.runs.cases import Case
from gazewalk.runs.fits import Fits


def _bits_by_memory(fits: Fits, case: Case, orders: Sequence[int]) -> pd.DataFrame:
    test, posterior = fits.study.data.take(case.test_trials), fits.posteriors.get(case)
    model = (case.fit.model if posterior else case.model).completed_on(case.training, case.maps)
    values = model.values(posterior.draws.mean() if posterior else {})
    memories = {str(order): order for order in orders} | {"all": int(test.counts.max())}
    bits = {
        name: spatial_bits_remembering(model, test, case.maps, values, order) + np.log2(case.maps.cells**2)
        for name, order in memories.items()
    }
    labels = test.trials[["subject", "image"]].take(test.trial_of[test.position_scored]).reset_index(drop=True)
    return labels.assign(density=case.density, converged=not posterior or posterior.converged, **bits)


def markov_order(fits: Fits, model: str, orders: Sequence[int]) -> pd.DataFrame:
    """Held-out spatial gains and losses when only the last fixations are remembered, at posterior means."""
    cases = [case for case in fits.held_out_cases if case.model.name == model]
    table = pd.concat(fits.each(lambda case, _: _bits_by_memory(fits, case, orders), cases), ignore_index=True)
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
