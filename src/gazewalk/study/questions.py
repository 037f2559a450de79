"""Further questions to a study's fits. Each reuses those in the results folder, and adds its own report there."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Unpack

import pandas as pd

from gazewalk.analysis.identification import accuracy, probabilities
from gazewalk.errors import InputError
from gazewalk.models import catalogue
from gazewalk.models.model import Model
from gazewalk.output.folder import OutputFolder
from gazewalk.report import ablation as ablation_report
from gazewalk.report import identification as identification_report
from gazewalk.report import summary
from gazewalk.report.items import Item, Section, Table
from gazewalk.report.page import render
from gazewalk.runs.results import Results
from gazewalk.study import ablation, identification, markov
from gazewalk.study.running import Resources, fitted_in
from gazewalk.studyfile.study import Study

Answer = tuple[Results, pd.DataFrame]
DEFAULT_ORDERS = (1, 2, 3, 4, 6, 8)


def _ask(
    study: Study,
    out: Path,
    models: Sequence[Model],
    answer: Callable[[Results], tuple[pd.DataFrame, list[Section]]],
    resources: Resources,
) -> Answer:
    """`out` is the answer's own folder, inside the results folder."""
    if not study.data.per_trial(study.data.position_scored)[study.held_out.any(axis=0)].any():
        raise InputError(
            f"{study.path} holds out no scored trials, and this is answered on those. Raise fit.test_fraction."
        )
    named: Mapping[str, Model] = {model.name: model for model in models}
    with fitted_in(study, OutputFolder(out.parent), [f"{out.name}/report.html"], named, **resources) as (
        folder,
        results,
    ):
        for case, error in results.failures.items():
            raise InputError(f"The fit of {case} failed: {error}")
        table, sections = answer(results)
        files = render(f"gazewalk: {out.name}", [summary.section(results), *sections])
        folder.write({f"{out.name}/{name}": content for name, content in files.items()})
        folder.keep_only_fits(folder.fits_at_start)
    return results, table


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

    def answer(results: Results) -> tuple[pd.DataFrame, list[Section]]:
        worth = ablation.worth(results, whole, variants)
        return worth, ablation_report.sections(results, worth, ablation.profiles(results, ["density", whole.name]))

    return _ask(
        study, Path(out, "ablation"), [catalogue.model("density"), whole, *variants.values()], answer, resources
    )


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

    def answer(results: Results) -> tuple[pd.DataFrame, list[Section]]:
        table = markov.markov_order(results, chosen.name, sorted(set(orders)))
        return table, [ablation_report.memory_section(results, table)]

    return _ask(study, Path(out, "markov"), [chosen], answer, resources)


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

    def answer(results: Results) -> tuple[pd.DataFrame, list[Section]]:
        rows = []
        items: list[Item] = []
        for density in study.density_names:
            trials, log_likelihoods = identification.candidate_likelihoods(results, chosen.name, density, column)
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

    return _ask(study, Path(out, "identification"), [chosen], answer, resources)
