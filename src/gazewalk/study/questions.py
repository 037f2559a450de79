"""Further questions to a study's fits. Each reuses those in the results folder, and adds its own report there."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Unpack

import pandas as pd

from gazewalk.analysis.identification import accuracy, probabilities
from gazewalk.errors import InputError
from gazewalk.models import catalogue
from gazewalk.models.model import Model
from gazewalk.progress import no_progress
from gazewalk.report import ablation as ablation_report
from gazewalk.report import identification as identification_report
from gazewalk.report import summary
from gazewalk.report.items import Item, Section, Table
from gazewalk.report.page import render
from gazewalk.runs.fits import Fits
from gazewalk.runs.gathering import results_of
from gazewalk.runs.results import Results
from gazewalk.runs.stages import fit_in_stages
from gazewalk.runs.subreports import write_subreport
from gazewalk.study import ablation, identification, markov
from gazewalk.study.running import LAST_STAGE, Resources, checked_and_locked
from gazewalk.studyfile.study import Study

Answer = tuple[Results, pd.DataFrame]
DEFAULT_ORDERS = (1, 2, 3, 4, 6, 8)


def _ask(
    study: Study,
    out: Path,
    model: Model,
    answer: Callable[[Fits, Results], tuple[pd.DataFrame, list[Section]]],
    resources: Resources,
    models: Sequence[Model] = (),
) -> Answer:
    """`out` is the answer's own folder, inside the results folder. It needs the fits of `models`, or of `model`."""
    if not study.data.per_trial(study.data.position_scored)[study.held_out.any(axis=0)].any():
        raise InputError(
            f"{study.path} holds out no scored trials, and this is answered on those. Raise fit.test_fraction."
        )
    named, progress = {each.name: each for each in models or [model]}, resources.get("progress", no_progress)
    with checked_and_locked(study, out.parent, named, resources) as (folder, cases, fit):
        folder.require_free([f"{out.name}/report.html"])
        fits = fit_in_stages(study, cases, fit)
        for case, error in fits.failures.items():
            raise InputError(f"The fit of {case} failed: {error}")
        progress(LAST_STAGE, 0, None)
        results = results_of(fits)
        table, sections = answer(fits, results)
        files = render(f"gazewalk: {out.name}", [summary.section(results), *sections])
        write_subreport(folder, out.name, files, study, model.name)
    return replace(results, notes=folder.notes), table


def ablate(
    study: Study,
    out: str | PathLike[str],
    model: str | None = None,
    mechanisms: Sequence[str] = (),
    **resources: Unpack[Resources],
) -> Answer:
    """Fit a model again with each mechanism off. The table has the held-out bits that each is worth."""
    whole = study.model_to_fit(model)
    variants = ablation.ablated(whole, mechanisms)

    def answer(fits: Fits, results: Results) -> tuple[pd.DataFrame, list[Section]]:
        worth = ablation.worth(results, whole, variants)
        return worth, ablation_report.sections(results, worth, ablation.profiles(fits, ["density", whole.name]))

    models = [catalogue.model("density"), whole, *variants.values()]
    return _ask(study, Path(out, "ablation"), whole, answer, resources, models)


def markov_order(
    study: Study,
    out: str | PathLike[str],
    model: str | None = None,
    orders: Sequence[int] = DEFAULT_ORDERS,
    **resources: Unpack[Resources],
) -> Answer:
    """The held-out gain when a model remembers only the last fixations, for each number in `orders`."""
    chosen = study.model_to_fit(model)
    if min(orders) < 1:
        raise InputError("A model must remember at least the current fixation. Give orders of 1 or more.")

    def answer(fits: Fits, results: Results) -> tuple[pd.DataFrame, list[Section]]:
        table = markov.markov_order(fits, chosen.name, sorted(set(orders)))
        return table, [ablation_report.memory_section(results, table)]

    return _ask(study, Path(out, "markov"), chosen, answer, resources)


def identify(
    study: Study,
    out: str | PathLike[str],
    column: str = "subject",
    model: str | None = None,
    **resources: Unpack[Resources],
) -> Answer:
    """Tell each held-out scanpath's level of `column`. The table has the accuracy and the chance level."""
    chosen = study.model_to_fit(model)
    identification.check(study, column)

    def answer(fits: Fits, results: Results) -> tuple[pd.DataFrame, list[Section]]:
        rows = []
        items: list[Item] = []
        for density in study.density_names:
            trials, log_likelihoods = identification.candidate_likelihoods(fits, chosen.name, density, column)
            posterior = probabilities(log_likelihoods)
            rows.append({"density": density, **accuracy(posterior, trials[column], trials[["subject", "image"]])})
            items += identification_report.items(density, column, trials, posterior)
        table = pd.DataFrame(rows).rename(columns={"mean": "accuracy"}).assign(converged=not results.unconverged)
        caption = (
            f"How often the true {column} is the most probable, with a 95% "
            f"interval and with each {column} counting alike."
        )
        return table, [
            Section(f"Which {column}?", [Table("accuracy", caption, table), *items], results.unconverged_names)
        ]

    return _ask(study, Path(out, "identification"), chosen, answer, resources)
