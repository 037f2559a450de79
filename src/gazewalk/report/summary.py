"""The lines that open a report."""

from gazewalk.analysis.comparison import mean_gains
from gazewalk.errors import listing
from gazewalk.report.items import Section, Text
from gazewalk.runs.results import Results


def headlines(results: Results) -> list[Text]:
    """What a user must know first. The command prints it too."""
    lines = []
    if results.failures:
        case, error = next(iter(results.failures.items()))
        lines.append(
            Text(f"{len(results.failures)} fit(s) failed, and are left out. The first is {case}: {error}", warning=True)
        )
    if results.unconverged:
        names = listing((f"({name})" for name in results.unconverged_names), most=3)
        lines.append(
            Text(
                f"{len(results.unconverged)} of {len(results.fitted)} fits did "
                f"not converge: {names}. Do not rely on them.",
                warning=True,
            )
        )
    elif results.fitted:
        lines.append(Text(f"All {len(results.fitted)} {'other ' if results.failures else ''}fits converged."))
    for (model, density), rows in mean_gains(results.scores).groupby(["model", "density"], sort=False):
        gains = " and ".join(
            f"{row.mean:.2f} in {'space' if row.measure == 'spatial' else 'time'}" for row in rows.itertuples()
        )
        lines.append(Text(f"Held out, {model} with the density “{density}” gains {gains} (bit a fixation)."))
    return lines


def section(results: Results) -> Section:
    return Section("Summary", headlines(results))
