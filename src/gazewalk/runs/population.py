"""The table of a hierarchical fit, with its contrasts corrected as the tests of effects are."""

from dataclasses import replace

import pandas as pd
from scipy import special

from gazewalk.arrays import generator
from gazewalk.fitting.population import Quantity
from gazewalk.fitting.posterior import Posterior
from gazewalk.inference.sensitivity import POWERS, power_weights
from gazewalk.models.definition import NOISE
from gazewalk.runs.correction import needs_correction
from gazewalk.runs.effects import effects_of
from gazewalk.runs.fits import Fits
from gazewalk.runs.pooling import contrast_names
from gazewalk.studyfile.base import BaseStudy

_ABSORB_THE_MAPS = ["t_alpha", "t_beta"]
_CORRECTION = ["correction", "correction_sd"]


def _corrections(study: BaseStudy, estimates: pd.DataFrame | None) -> pd.DataFrame:
    """What the correction for estimated maps adds to each contrast, and how uncertain that is."""
    keys = ["model", "density", "parameter"]
    if estimates is None or "uncorrected" not in estimates:
        return pd.DataFrame(columns=[*keys, "term", *_CORRECTION])
    changes = estimates.assign(mean=estimates["mean"] - estimates["uncorrected"]).dropna(subset="mean")
    found, names = effects_of(study, changes).dropna(subset="estimate"), contrast_names(study)
    terms = [names[each] for each in zip(found["factor"], found["contrast"], strict=True)]
    return found[keys].assign(term=terms, correction=found["estimate"], correction_sd=found["se"])


def _corrected(common: Posterior, table: pd.DataFrame) -> Posterior:
    """The correction's error is independent of the posterior's, as that of any change to an efficient estimate is."""
    chains, rng = dict(common.chains), generator(common.settings["identity"])
    for name, (shift, sd) in table[_CORRECTION].dropna().iterrows():
        errors = special.ndtri((rng.permutation(chains[name].size) + 0.5) / chains[name].size)
        chains[name] = chains[name] + shift + sd * errors.reshape(chains[name].shape)
    return replace(common, chains=chains)


def _table(common: Posterior, corrections: pd.DataFrame) -> pd.DataFrame:
    """A row for each mean, SD and contrast, under the name that its draws have."""
    table = pd.DataFrame.from_dict(common.settings["population"], "index", columns=list(Quantity._fields))
    table = table.join(
        corrections.set_index(["parameter", "term"])[_CORRECTION].astype(float), on=["parameter", "term"]
    )
    common = _corrected(common, table)
    names, is_above = list(table.index), common.draws > 0
    numbers, reweighted = (each(names).set_index("parameter") for each in (common.summary, common.prior_sensitivity))
    table = table.join(numbers[["mean", "sd", "q05", "q50", "q95"]]).assign(above_zero=is_above.mean())
    table = table.join(numbers[["ess", "r_hat", "pareto_k", "modes", "converged"]]).assign(draws=names)
    assert common.log_prior is not None
    table["prior_sensitivity"] = reweighted["prior_sensitivity"]
    for name, power in POWERS.items():
        table[f"mean_{name}"] = reweighted[f"mean_{name}"]
        table[f"above_zero_{name}"] = power_weights(common.log_prior, power) @ is_above.astype(float)
    return table[[*table.columns.drop(_CORRECTION), *_CORRECTION]]


def population_table(fits: Fits, tested_estimates: pd.DataFrame | None) -> pd.DataFrame | None:
    """With partial pooling, a row for each of the populations' quantities."""
    study, parts = fits.study, []
    corrections = _corrections(study, tested_estimates)
    for case in fits.fitted:
        if fits.posteriors[case].settings.get("population"):
            labels = {name: level for name, level in case.labels.items() if name not in study.by}
            is_own = (corrections["model"] == case.model.name) & (corrections["density"] == case.density)
            table = _table(fits.posteriors[case], corrections[is_own])
            is_shown = ~table["parameter"].isin(_ABSORB_THE_MAPS) | (study.settings.analysis.correction == "none")
            if needs_correction(study, case.model, case.density):  # a contrast is never shown without it
                is_shown &= is_own.any() & (table["parameter"] != NOISE)
            table = table[is_shown | (table["kind"] != "contrast")]
            parts.append(table.assign(**labels)[[*labels, *table]])
    return pd.concat(parts, ignore_index=True) if parts else None
