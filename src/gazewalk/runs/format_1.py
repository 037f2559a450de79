"""Results folders of gazewalk 0.1.0, which have their tables as CSV and their fits, but no manifest."""

import io
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gazewalk.data.delimited import unescaped
from gazewalk.errors import InputError
from gazewalk.output.folder import digest, journal_of
from gazewalk.runs.labels import FitName, names_in, unconverged_in
from gazewalk.runs.manifest import POSTERIORS, SPARE_FITS
from gazewalk.runs.results import Command, OnDemand, Results

if TYPE_CHECKING:
    from gazewalk.fitting.posterior import Posterior

# Each table's file, and the first of its columns that is not text.
_TABLES = {
    "parameters": ("parameters.csv", "mean"),
    "scores": ("scores.csv", "fixations"),
    "population": ("tables/population.csv", "mean"),
    "failures": ("tables/failures.csv", "converged"),
}


def _table(path: Path, first_number: str, noted: set[str]) -> pd.DataFrame:
    with suppress(FileNotFoundError, KeyError, ValueError):
        content = path.read_bytes()
        # Git on Windows changes line ends, and nothing else.
        if not noted or noted & {digest(content), digest(content.replace(b"\r\n", b"\n"))}:
            return _parsed(content, first_number)
    raise InputError(f"{path} is missing, or has changed since it was written. Restore it, or run the study again.")


def _parsed(content: bytes, first_number: str) -> pd.DataFrame:
    table = pd.read_csv(io.BytesIO(content), dtype=str, keep_default_na=False).rename(columns=unescaped)
    for position, name in enumerate(table):
        if position < table.columns.get_loc(first_number) or name == "fold":
            table[name] = table[name].map(unescaped)
        elif name == "converged":
            table[name] = table[name] == "True"
        else:
            table[name] = table[name].replace("", "nan").astype(int if name in ("fixations", "durations") else float)
    return table


def _files(folder: Path, name: FitName, place: str = POSTERIORS) -> list[Path]:
    """Those that may be this fit's. Labels that differ in punctuation alone gave names that differ in the hash."""
    return sorted((folder / place).glob(f"{name.file_stem}-{'?' * 16}.nc"))


def _posterior(folder: Path, name: FitName, parameters: pd.DataFrame) -> Posterior:
    """The fit that the table shows. A later run that was stopped may have left others with the same labels."""
    from gazewalk.fitting.posterior import load_posterior

    rows = parameters.merge(pd.DataFrame([name.labels])).set_index("parameter")
    for path in [*_files(folder, name), *_files(folder, name, SPARE_FITS)]:
        found = load_posterior(path)
        shown = rows["mean"][np.isclose(rows["mean"], found.draws.mean().reindex(rows.index), rtol=1e-9, atol=0)]
        # Without `by`, the fit of shared parameters has the other's labels. Only it has all the table's parameters.
        is_wanted = len(name.pairs) > 2 + ("fold" in name.labels) or name.is_shared == (
            0 < len(shown) < len(found.chains)
        )
        if len(shown) and found.settings["labels"] == name.labels and is_wanted:
            return replace(found, converged=bool(rows.loc[shown.index, "converged"].all()))
    raise InputError(f"{folder / POSTERIORS} no longer has the fit of {name}. Run the study again.")


def _names(folder: Path, parameters: pd.DataFrame) -> list[FitName]:
    names = names_in(parameters)
    if names and names[0].labels.keys() <= {"model", "density", "fold"}:
        return [replace(name, is_shared=True) for name in names if len(_files(folder, name)) > 1] + names
    return names


def results_of_format_1(folder: Path, command: Command) -> Results:
    journal = journal_of(folder)
    tables = {
        name: _table(folder / file, first_number, journal.get(file, set()))
        for name, (file, first_number) in _TABLES.items()
        if "/" not in file or (folder / file).exists()
    }
    parameters, failed = tables["parameters"], tables.pop("failures", None)
    failures = {} if failed is None else dict(zip(names_in(failed, "error"), failed["error"], strict=False))
    posteriors = {name: partial(_posterior, folder, name, parameters) for name in _names(folder, parameters)}
    return Results(folder.name, command, tables, OnDemand(posteriors), failures, unconverged_in(parameters), {})
