"""Analysis of variance for one factor, or for two and their interaction."""

import numpy as np
import pandas as pd
from scipy import stats

from gazewalk.arrays import Floats
from gazewalk.errors import InputError


def anova(values: Floats, factors: pd.DataFrame) -> pd.DataFrame:
    """Type II tests, which do not depend on the factors' order. A term that the design cannot test has no row."""
    names = list(factors)
    cell = factors.groupby(names, sort=False).ngroup().to_numpy()
    counts = np.bincount(cell)
    means = np.bincount(cell, values) / counts
    df_error, error = len(values) - len(counts), ((values - means[cell]) ** 2).sum()
    if not df_error or not error > 1e-24 * (values**2).sum():
        raise InputError(f"The values do not vary within the levels of {' and '.join(names)}, so there is no test.")

    def misfit(terms: list[str]) -> tuple[float, int]:
        """The sum of squares and degrees of freedom that additive effects leave among the cells' means."""
        dummies = [pd.get_dummies(factors[name]).to_numpy()[np.unique(cell, return_index=True)[1]] for name in terms]
        design = np.column_stack([np.ones(len(counts)), *dummies]) * np.sqrt(counts)[:, None]
        beta, _, rank, _ = np.linalg.lstsq(design, means * np.sqrt(counts), rcond=1e-10)
        return ((means * np.sqrt(counts) - design @ beta) ** 2).sum(), len(counts) - int(rank)

    additive = misfit(names)
    explained = {name: np.subtract(misfit([each for each in names if each != name]), additive) for name in names}
    explained[" × ".join(names) if len(names) > 1 else ""] = np.array(additive)
    rows = [
        (term, int(df), max(squares, 0) / df / (error / df_error)) for term, (squares, df) in explained.items() if df
    ]
    if not rows:
        raise InputError(f"{' and '.join(names)} take one level only, so there is no test.")
    table = pd.DataFrame(rows, columns=["term", "df", "F"])
    table.insert(2, "df_error", df_error)
    return table.assign(p=stats.f.sf(table["F"], table["df"], df_error))
