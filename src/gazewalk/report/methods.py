"""A methods paragraph for the user's paper, with its references."""

import tomllib
from collections import Counter
from importlib import resources
from importlib.metadata import version

import pandas as pd

from gazewalk.fitting.correction import NULL_SIMULATIONS
from gazewalk.inference.diagnostics import LEAST_ESS, MOST_EVIDENCE_GAP, MOST_PARETO_K, MOST_R_HAT
from gazewalk.inference.joint.hierarchy import SD_SCALE
from gazewalk.models.model import SCORED_DRAWS, Model
from gazewalk.report.effects import corrected
from gazewalk.report.items import Section, Table, Text
from gazewalk.runs.effects import MEAN_DURATION
from gazewalk.runs.results import Results
from gazewalk.studyfile.base import BaseStudy

_POINT_ESTIMATES = {
    "laplace": "a normal approximation at the mode of the posterior",
    "map": "the mode of the posterior",
    "ml": "maximum likelihood within the priors' ranges",
}
_SAMPLERS = {
    "importance": "four runs of adaptive importance sampling (Cappé et al. 2008), each of which searched for modes "
    "and adapted its proposals independently, and then also took up any mode that only another had found",
    "chains": "four Metropolis–Hastings chains with separate starts, whose draws were weighted by the exact likelihood "
    "wherever they had run on an approximation of it",
    "dream": "DREAM(ZS) (Laloy & Vrugt 2012)",
}


def _model(model: Model) -> str:
    choices = [f"{option} {value}" for option, value in vars(model.dynamics).items()] if model.dynamics else []
    choices += [f"timing {model.timer.mechanism.name}"] if model.timer else []
    return f"{model.name} ({'; '.join(filter(None, [model.source or model.summary, ', '.join(choices)]))})"


def _maps(study: BaseStudy) -> list[str]:
    settings, further = study.density_settings, study.settings.maps
    return [
        *(f"The density “{name}” {settings[name].described(study.densities(name))}" for name in study.density_names),
        *(f"The further map “{name}” {further[name].described(maps)}" for name, maps in study.further_maps().items()),
    ]


def _split(study: BaseStudy) -> str:
    fit = study.settings.fit
    unit = (
        "trials within each observer" + (" and condition" if study.conditions else "")
        if fit.split == "trial"
        else f"the levels of {fit.split}"
    )
    if fit.folds:
        return f"Models were cross-validated in {fit.folds} folds of {unit} (seed {fit.seed})."
    if not fit.test_fraction:
        return f"All trials were used for fitting (seed {fit.seed})."
    return (
        f"A random {fit.test_fraction:.0%} of {unit} were held out "
        f"({study.held_out.sum():,} of {study.held_out.size:,} trials; seed {fit.seed})."
    )


def _fitting(results: Results) -> str:
    study, count = results.study, len(results.posteriors)
    where = f"for each {' and '.join(study.by)}" if study.by else "for all observers together"
    if study.settings.fit.sampler in _POINT_ESTIMATES:
        return f"Parameters were estimated {where} by {_POINT_ESTIMATES[study.settings.fit.sampler]}."
    used = Counter(name for each in results.posteriors.values() for name in set(each.diagnostics["sampler"]))
    samplers = [_SAMPLERS[name] + f" ({used[name]} fits)" * (len(used) > 1) for name in _SAMPLERS if name in used]
    weights = (
        "" if set(used) == {"dream"} else f", and Pareto k < {MOST_PARETO_K} for any weights (Vehtari et al. 2024)"
    )
    runs = (
        f" Importance sampling also required the runs' log evidences to agree within {MOST_EVIDENCE_GAP}."
        if "importance" in used
        else ""
    )
    return (
        f"Posteriors were sampled {where}, under the truncated normal priors in the table below, by "
        f"{'; or by '.join(samplers)}. Convergence required R-hat ≤ {MOST_R_HAT} and bulk and tail "
        f"effective sample sizes ≥ {LEAST_ESS} (Vehtari et al. 2021){weights}.{runs} "
        f"{count - len(results.unconverged)} of {count + len(results.failures)} fits met this. "
        "Point estimates are the centres of the 50% highest-density intervals. Sensitivity to the priors was "
        "assessed by power-scaling (Kallioinen et al. 2024)."
    )


def _effects(results: Results) -> str:
    estimates = results.tables["tested_estimates"]
    kinds = []
    if len(rows := corrected(estimates)):
        kinds.append(
            f"with the density {' and '.join(rows['density'].unique())}, on observers' jackknife pseudo-values of one "
            "fit to each condition, whose maps were recalibrated together with the dynamics and whose remaining bias "
            f"was estimated from {NULL_SIMULATIONS} simulations of the null through the same steps"
        )
    if len(rows := estimates[~estimates.index.isin(rows.index) & (estimates["parameter"] != MEAN_DURATION)]):
        kinds.append(
            f"with the density {' and '.join(rows['density'].unique())}, on each fit's posterior mean after a power "
            "transform (Box & Cox 1964)"
        )
    return (
        f"Effects on parameters were tested {'; and '.join(kinds)}. Standard errors were robust to clustering by "
        "observer, with Satterthwaite's degrees of freedom (Pustejovsky & Tipton 2018), and Holm's correction was "
        "applied within each model and density."
    )


def _paragraph(results: Results) -> str:
    study, fit = results.study, results.study.settings.fit
    limit = f"the first {fit.max_fixations} fixations" if fit.max_fixations else "all fixations"
    if fit.fixation_range:
        limit = "fixations {} to {}".format(*fit.fixation_range)
    sentences = [
        f"We used gazewalk {version('gazewalk')} to model {limit} of "
        f"{len(study.data.trials):,} trials on a {fit.grid} × {fit.grid} grid.",
        f"The models were {', '.join(map(_model, study.models.values()))}.",
        *_maps(study),
        _split(study),
    ]
    if cleaning := study.settings.data.cleaning.model_dump(exclude_defaults=True):
        sentences.insert(
            1, f"The data were cleaned with {', '.join(f'{key} = {value}' for key, value in cleaning.items())}."
        )
    if study.settings.data.raw is not None:
        sentences.insert(1, "Fixations were detected in raw gaze by the velocity threshold of Engbert & Kliegl 2003.")
    if results.posteriors:
        sentences.append(_fitting(results))
    for model in dict.fromkeys(name.labels["model"] for name in results.posteriors if name.is_shared):
        if shared := study.models[model].free_and_shared:
            sentences.append(
                f"In {model}, {', '.join(shared)} had one value for all fits, and were estimated jointly with the "
                "individual parameters."
            )
    if results.population is not None:
        sentences.append(
            "Fits were then partially pooled in a normal hierarchy, on the scale where each parameter's prior is "
            "standard normal, with standard normal priors on means, effects and interactions of two factors, and "
            f"half-normal({SD_SCALE}) priors on SDs. The population and the individuals were sampled jointly."
        )
    if len(results.scores):
        sentences.append(
            "A held-out trial's score was the logarithm of its mean likelihood over up to "
            f"{SCORED_DRAWS} posterior draws, in bits a fixation over a "
            "uniform map or, for durations, over an exponential distribution with the mean of the fit's training data. "
            f"Mixed models (Bates et al. 2015) were fitted with mixedlm {version('mixedlm')}."
        )
    if results.effects is not None:
        sentences.append(_effects(results))
    return " ".join(sentences)


def section(results: Results) -> Section:
    paragraph = _paragraph(results)
    settings = pd.DataFrame(
        {"model": name, **row}
        for name, model in results.study.models.items()
        for row in model.parameter_table().to_dict("records")
    )
    references = tomllib.loads(resources.files(__package__).joinpath("references.toml").read_text("utf-8"))
    table = (
        [Table("priors", "Each parameter's prior. One without a prior is fixed at its default.", settings)]
        if len(settings)
        else []
    )
    return Section(
        "Methods", [Text(paragraph), *table, *(Text(full) for short, full in references.items() if short in paragraph)]
    )
