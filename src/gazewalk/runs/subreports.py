"""The reports of further questions, each in a subfolder of the results, and whether they still hold."""

import json
from collections.abc import Mapping
from contextlib import suppress

from gazewalk.arrays import fingerprint
from gazewalk.errors import InputError
from gazewalk.fitting.method import METHOD_VERSION
from gazewalk.runs.folder import ResultsFolder
from gazewalk.studyfile.study import Study

_INPUTS, _PAGE, _OUTDATED = "inputs.json", "report.html", "outdated"


def _inputs(study: Study, model: str) -> str:
    """A hash of all that an answer about this model rests on."""
    settings, data = study.settings, study.data
    design = [settings.contrasts, settings.analysis.covariates] if settings.fit.pooling == "partial" else None
    return fingerprint(
        data.fingerprint,
        data.recorded.fingerprint,
        data.trials.to_dict("split"),
        study.held_out,
        settings.fit.model_dump(mode="json", exclude={"models"}),
        design,
        {name: [study.densities(name, fold).fingerprint(data) for fold in study.folds] for name in study.density_names},
        study.model(model).identity,
        study.model(model).shared,
        METHOD_VERSION,
    )


def write_subreport(folder: ResultsFolder, name: str, files: Mapping[str, bytes], study: Study, model: str) -> None:
    inputs = json.dumps({"model": model, "inputs": _inputs(study, model)}).encode()
    # Removed first and written last, so that half of a new report never passes for a current one.
    folder.remove(folder.ours_under(f"{name}/{_INPUTS}"))
    folder.write({f"{name}/{file}": each for file, each in {**files, _INPUTS: inputs}.items()}, replacing=[f"{name}/"])


def _is_current(folder: ResultsFolder, name: str, study: Study) -> bool:
    if folder.is_ours(path := f"{name}/{_INPUTS}"):
        noted = json.loads((folder.path / path).read_bytes())
        with suppress(InputError):  # the study no longer has that model
            return bool(noted["inputs"] == _inputs(study, noted["model"]))
    return False


def set_outdated_aside(folder: ResultsFolder, study: Study) -> None:
    """Move the reports that were made from other data or settings into `outdated`, each with all its files."""
    for page in sorted(folder.path.glob(f"*/{_PAGE}")):
        name = page.parent.name
        if not folder.has_written(f"{name}/{_PAGE}") or _is_current(folder, name, study):
            continue
        destination, copies = folder.path / _OUTDATED / name, 1
        while destination.exists():
            copies += 1
            destination = destination.with_name(f"{name}-{copies}")
        destination.parent.mkdir(exist_ok=True)
        page.parent.rename(destination)
        folder.notes.append(
            f"The report in {page.parent} is out of date, and was moved to {destination}. Its command makes a new one."
        )
