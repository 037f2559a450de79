"""Partial pooling: a population for the separate fits, and each fit again under what the others say of it."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import linalg

from gazewalk.analysis.contrasts import coded, contrast_matrix, levels_of
from gazewalk.analysis.mixed import INTERCEPT, independent_columns
from gazewalk.arrays import Floats, generator
from gazewalk.errors import InputError
from gazewalk.fitting.blocks import Block, Population, blocks
from gazewalk.fitting.posterior import Posterior
from gazewalk.inference import diagnostics
from gazewalk.inference.hierarchy import Hierarchy
from gazewalk.inference.propagation import Pooled, propagate
from gazewalk.inference.target import Gaussian
from gazewalk.models.batches import available_cores
from gazewalk.models.likelihood import Likelihood
from gazewalk.models.parameters import Prior
from gazewalk.runs.cases import Case
from gazewalk.studyfile import design
from gazewalk.studyfile.study import Study

_FEWEST_OBSERVERS = 3


class Units:
    """The fits' observers and predictors, and the contrasts as weights on rows of predictors."""

    def __init__(self, study: Study, levels: Sequence[tuple[str, ...]]) -> None:
        table = design.with_group_columns(study, pd.DataFrame(levels, columns=study.by))
        parts = [pd.DataFrame({INTERCEPT: 1.0}, table.index)]
        self._contrasts: dict[str, tuple[pd.DataFrame, Floats]] = {}
        for factor, given in design.factors(study).items():
            names = levels_of(study.data.trials[factor])
            # Orthonormal codes give every level the same prior.
            codes = pd.DataFrame(linalg.null_space(np.ones((1, len(names)))), names).add_prefix(f"{factor} ")
            parts.append(coded(table[factor], codes))
            self._contrasts |= {
                f"{factor}: {name}": (codes, weights.to_numpy())
                for name, weights in contrast_matrix(factor, names, given).iterrows()
            }
        for covariate in design.covariates(study):
            spread = table[covariate].std() or 1.0
            parts.append((table[[covariate]] - table[covariate].mean()) / spread)
            self._contrasts[f"per unit of {covariate}"] = (
                pd.DataFrame({covariate: [-0.5, 0.5]}),
                np.array([-1, 1]) / spread,
            )
        self.predictors = pd.concat(parts, axis="columns")
        self.observer = pd.factorize(table["subject"])[0]

    def effects(self, coefficients: Floats, prior: Prior) -> Iterator[tuple[str, Floats]]:
        """Draws of each contrast in the parameter's own units, for a typical observer."""
        for name, (codes, weights) in self._contrasts.items():
            rows = codes.reindex(columns=self.predictors.columns, fill_value=0).assign(**{INTERCEPT: 1}).to_numpy()
            yield name, prior.from_normal(coefficients @ rows.T) @ weights


def check(study: Study) -> None:
    if study.settings.fit.pooling != "partial":
        return
    with study.located("fit.pooling"):
        if "subject" not in study.by or study.data.trials["subject"].nunique() < _FEWEST_OBSERVERS:
            raise InputError(f'Partial pooling needs "subject" in fit.by, and at least {_FEWEST_OBSERVERS} observers.')
        predictors = Units(study, list(study.data.groups(study.by))).predictors.drop(columns=INTERCEPT)
        if independent_columns(predictors).shape != predictors.shape:
            raise InputError("The conditions and covariates cannot be told apart. Remove one that the others imply.")


def _summary(units: Units, hierarchy: Hierarchy, pooled: Pooled, priors: Mapping[str, Prior]) -> pd.DataFrame:
    sds = np.split(hierarchy.sds(pooled.sds.draws), 1 + hierarchy.is_nested, axis=-1)
    kinds = ["observer × condition", "observer"] if hierarchy.is_nested else ["observer"]
    rows = []
    for k, (parameter, prior) in enumerate(priors.items()):
        coefficients = pooled.coefficients[..., k]
        center = coefficients[..., 0]
        quantities = [("mean", "population", prior.from_normal(center))]
        for kind, sd in zip(kinds, sds, strict=True):
            quantities.append(
                ("sd", kind, (prior.from_normal(center + sd[..., k]) - prior.from_normal(center - sd[..., k])) / 2)
            )
        quantities += [("contrast", name, draws) for name, draws in units.effects(coefficients, prior)]
        for kind, term, draws in quantities:
            checks = diagnostics.of_chains(draws[..., None])
            quantiles = dict(zip(("q05", "q50", "q95"), np.quantile(draws, [0.05, 0.5, 0.95]), strict=True))
            numbers = {"mean": draws.mean(), "sd": draws.std(), **quantiles, "above_zero": (draws > 0).mean()}
            rows.append(
                {
                    "parameter": parameter,
                    "kind": kind,
                    "term": term,
                    **numbers,
                    "ess": checks.ess[0],
                    "r_hat": checks.r_hat[0],
                }
            )
    converged = pooled.settled and pooled.sds.diagnostics.converged
    return pd.DataFrame(rows).assign(
        last_change=pooled.change, least_weight_share=pooled.weight_shares.min(), converged=converged
    )


def _pooled_block(
    units: Units, own: Sequence[Block], posteriors: Sequence[Posterior], rng: np.random.Generator, jobs: int | None
) -> tuple[Pooled, pd.DataFrame]:
    priors = own[0].priors
    separate = [
        Gaussian.of(np.column_stack([prior.to_normal(each.chains[name].ravel()) for name, prior in priors.items()]))
        for each in posteriors
    ]
    hierarchy = Hierarchy(units.predictors.to_numpy(), units.observer, len(priors))
    with ThreadPoolExecutor(jobs or available_cores()) as pool:

        def log_likelihoods(points: Floats, exact: bool) -> Floats:
            return np.array(
                list(
                    pool.map(
                        lambda block, some: block.log_likelihood(block.likelihood if exact else block.cheapest, some),
                        own,
                        points,
                    )
                )
            )

        pooled = propagate(hierarchy, separate, log_likelihoods, rng)
    return pooled, _summary(units, hierarchy, pooled, priors)


def pool(study: Study, separate: Mapping[Case, Posterior], jobs: int | None) -> tuple[list[Case], pd.DataFrame]:
    """From the separate fits of one model, density and fold: the cases to fit again, and the population's posterior."""
    cases = sorted(separate, key=lambda case: case.labels["subject"])
    units, posteriors = Units(study, [case.levels for case in cases]), [separate[case] for case in cases]
    parts = [blocks(Likelihood.of(case.fit.model, case.fit.data, case.maps)) for case in cases]
    populations: dict[Case, dict[str, Population]] = {case: {} for case in cases}
    summaries = []
    for name in parts[0]:
        rng = generator("pooling", name, [case.fit.seed for case in cases])
        pooled, summary = _pooled_block(units, [each[name] for each in parts], posteriors, rng, jobs)
        summaries.append(summary)
        for case, prior, posterior in zip(cases, pooled.priors, pooled.posteriors, strict=True):
            populations[case][name] = Population(prior, posterior)
    labels = {name: label for name, label in cases[0].labels.items() if name not in study.by}
    table = pd.concat(summaries, ignore_index=True)
    return [replace(case, populations=populations[case]) for case in separate], table.assign(**labels)[
        [*labels, *table]
    ]
