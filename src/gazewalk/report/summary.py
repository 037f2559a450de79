"""The lines that open a report."""

from gazewalk.analysis.comparison import mean_gains
from gazewalk.errors import listing
from gazewalk.report import modes
from gazewalk.report.items import Section, Text
from gazewalk.runs.results import Results


def headlines(results: Results) -> list[Text]:
    """What a user must know first. The command prints it too."""
    lines = []
    if results.failures:
        name, error = next(iter(results.failures.items()))
        text = (
            f"{len(results.failures)} fit(s) failed. So that models are compared on the same trials, the gains and "
            f"simulations leave those fits' trials out for every model. The first is {name}: {error}"
        )
        lines.append(Text(text, warning=True))
    if results.unconverged:
        names = listing((f"({name})" for name in results.unconverged_names), most=3)
        lines.append(
            Text(
                f"{len(results.unconverged)} of {len(results.posteriors)} fits did "
                f"not converge: {names}. Do not rely on them.",
                warning=True,
            )
        )
    elif results.posteriors:
        lines.append(Text(f"All {len(results.posteriors)} {'other ' if results.failures else ''}fits converged."))
    for row in results.tables["untested"].itertuples() if "untested" in results.tables else ():
        text = f"Effects on {row.model} with the density “{row.density}” could not be tested: {row.error}"
        lines.append(Text(text, warning=True))
    lines += modes.warnings(results)
    for (model, density), rows in mean_gains(results.scores).groupby(["model", "density"], sort=False):
        gains = " and ".join(
            f"{row.mean:.2f} in {'space' if row.measure == 'spatial' else 'time'}" for row in rows.itertuples()
        )
        lines.append(Text(f"Held out, {model} with the density “{density}” gains {gains} (bit a fixation)."))
    return lines


def section(results: Results) -> Section:
    return Section("Summary", headlines(results))
