"""Warnings about posteriors that a mean does not describe."""

from gazewalk.errors import listing
from gazewalk.report.items import Text
from gazewalk.runs.labels import names_in
from gazewalk.runs.results import Results


def of_divided(results: Results) -> list[Text]:
    return [
        Text(
            f"In {row.model} with the density “{row.density}”, the fits fall into different modes of {row.parameter}: "
            f"{row.fits_below} below {row.divide:.2g} and {row.fits_above} above. The parameter means something "
            "else in each, so a mean or contrast across these fits misleads, for the other parameters too.",
            warning=True,
        )
        for row in results.tables["divided_parameters"].itertuples()
    ]


def warnings(results: Results) -> list[Text]:
    table, lines = results.parameters, []
    findings = {
        "have several modes, which no mean or interval describes": table["modes"] > 1,
        "have a window that may be narrower than a cell, so that its width depends on the grid": table["under_a_cell"],
    }
    for finding, is_found in findings.items():
        if len(rows := table[is_found.astype(bool)]):
            fits = [f"({name})" for name in names_in(rows)]
            text = (
                f"{len(fits)} posterior(s) {finding}: {listing(rows['parameter'].unique())} in {listing(fits, most=3)}."
            )
            lines.append(Text(f"{text} parameters.csv marks them.", warning=True))
    return [*lines, *of_divided(results)]
