"""Effects of conditions on fitted parameters (the paper's Eq. 17).

Each observer and condition enters with one number, so posterior draws are never counted as observers.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from gazewalk.analysis.clustered import ClusteredRegression, Estimate
from gazewalk.analysis.design import Design, Factors, Term
from gazewalk.analysis.mixed import box_cox
from gazewalk.arrays import Floats, Ints
from gazewalk.errors import InputError

COLUMNS = [
    *("parameter", "factor", "contrast", "varies", "estimate", "low", "high"),
    *("transformed_estimate", "se", "df", "t", "p", "p_holm", "power", "shift", "observers", "singular", "note"),
]
COMMON_SD = "common_sd"  # of an error that all estimates in one combination of the factors' levels share


def varies_within_observers(table: pd.DataFrame, column: str) -> bool:
    return bool(table.groupby("subject")[column].nunique().max() > 1)


def cell_numbers(table: pd.DataFrame, columns: Sequence[str]) -> Ints:
    """A number for each combination of these columns' levels."""
    return table.groupby(list(columns)).ngroup().to_numpy() if columns else np.zeros(len(table), np.int64)


def by_observer(values: Floats, rows: pd.DataFrame, design: Design, factors: Factors) -> ClusteredRegression:
    """Groups of different observers may differ in their variance."""
    groups = cell_numbers(rows, [name for name in factors if not varies_within_observers(rows, name)])
    return ClusteredRegression(values, design.predictors, rows["subject"], groups)


class _OneParameter:
    def __init__(
        self, table: pd.DataFrame, whole: pd.DataFrame, factors: Factors, covariates: Sequence[str], value: str
    ) -> None:
        keys = ["subject", *factors, *covariates]
        numbers = table[[name for name in (value, "sd", COMMON_SD) if name in table and name not in keys]]
        numbers = numbers.dropna(axis="columns", how="all")
        means = numbers.groupby([table[name] for name in keys], sort=False).mean().dropna(subset=value)  # over folds
        self.numbers, self.rows, self.factors = means, means.index.to_frame(index=False), factors
        self.values, self.design = means[value].to_numpy(float), Design(self.rows, factors, covariates, whole)
        self.plain = by_observer(self.values, self.rows, self.design, factors)

    def varies(self, term: Term) -> str:
        is_within = [varies_within_observers(self.rows, name) for name in term.columns]
        return "within" if all(is_within) else "within and between" if any(is_within) else "between"

    def _with_common_error(self, found: Estimate) -> Estimate:
        if COMMON_SD not in self.numbers:
            return found
        cells = cell_numbers(self.rows, list(self.factors))
        return found.widened((np.bincount(cells, found.weights * self.numbers[COMMON_SD].to_numpy()) ** 2).sum())

    def effects(self) -> Iterator[dict[str, object]]:
        tested, power, shift = self.plain, 1.0, 0.0
        # Corrected estimates are sums over many fixations, and so near normal as they are.
        if COMMON_SD not in self.numbers and np.ptp(self.values):
            observers = pd.get_dummies(self.rows["subject"]).loc[:, lambda each: each.sum() > 1]
            transformed, power, shift = box_cox(self.values, np.hstack([observers, self.design.predictors]))
            tested = by_observer(transformed, self.rows, self.design, self.factors)
        for term in self.design.terms():
            row = term.labels | {"varies": self.varies(term), "observers": len(self.plain.counts)}
            try:
                found = (each.estimate(term.on_coefficients) for each in (self.plain, tested))
                plain, test = (self._with_common_error(each).test() for each in found)
            except InputError as error:
                yield row | {"note": f"Not tested. {error}"}
            else:
                is_singular = self.plain.counts.max() > 1 and self.plain.correlation <= 0
                yield (row | test | {name: plain[name] for name in ("estimate", "low", "high")}) | {
                    "transformed_estimate": test["estimate"],
                    **{"power": power, "shift": shift, "singular": bool(is_singular), "note": ""},
                }

    def variances(self) -> Iterator[tuple[str, float]]:
        noise = np.nan_to_num(self.numbers["sd"].to_numpy(float) ** 2) if "sd" in self.numbers else 0 * self.values
        intercept = Term((), ("intercept",), np.eye(1, self.design.predictors.shape[1]), np.ones(1))
        for term in intercept, *self.design.terms():
            if self.varies(term) == "within":
                with suppress(InputError):  # the table of effects says why
                    variance = self.plain.variance_of_clusters(self.plain.estimate(term.on_coefficients), noise)
                    yield f"observer: {term.labels['contrast']}", variance
        yield "residual", float(noise.mean())


def _each_parameter(
    estimates: pd.DataFrame, factors: Factors, covariates: Sequence[str], value: str
) -> Iterator[tuple[str, _OneParameter]]:
    for parameter, table in estimates.dropna(subset=value).groupby("parameter", sort=False):
        yield parameter, _OneParameter(table, estimates, factors, covariates, value)


def _holm(p: pd.Series) -> pd.Series:
    ordered = p.dropna().sort_values()
    return (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1).reindex(p.index)


def parameter_effects(
    estimates: pd.DataFrame, factors: Factors, covariates: Sequence[str] = (), value: str = "mean"
) -> pd.DataFrame:
    """Test each contrast, interaction of two factors and covariate on each parameter of one model and density.

    Observers may differ in their effects, and groups of observers in their variance. This tests the values that it
    is given. For a study, `results.effects` has the same tests on estimates that allow for estimated maps.

    Parameters
    ----------
    estimates : pandas.DataFrame
        With `subject`, `parameter`, the factors, the covariates and `value`.
    factors : dict
        Each factor's contrasts, or None for the default ones.
    covariates : list of str, optional
    value : str, optional

    Returns
    -------
    pandas.DataFrame
        A row a test. `estimate`, `low` and `high` are in the parameter's own units, and the test is on the Box–Cox
        scale of `power` and `shift`. An interaction's `factor` is such as "task:group".
    """
    rows = [
        {"parameter": name, **row}
        for name, one in _each_parameter(estimates, factors, covariates, value)
        for row in one.effects()
    ]
    effects = pd.DataFrame(rows).reindex(columns=COLUMNS)
    return effects.assign(p_holm=_holm(effects["p"]))


def random_effects(
    estimates: pd.DataFrame, factors: Factors, covariates: Sequence[str] = (), value: str = "mean"
) -> pd.DataFrame:
    """Estimate how much observers differ in each parameter, and in each effect within observers (Table F2).

    Parameters
    ----------
    estimates, factors, covariates, value
        As for `parameter_effects`. A column `sd` gives each estimate's own error, which is the residual.

    Returns
    -------
    pandas.DataFrame
        The `variance` and `sd` of each `term`, in the parameter's own units and without the residual's share.
    """
    rows = [
        (name, term, variance, np.sqrt(variance))
        for name, one in _each_parameter(estimates, factors, covariates, value)
        for term, variance in one.variances()
    ]
    return pd.DataFrame(rows, columns=["parameter", "term", "variance", "sd"])


def condition_means(estimates: pd.DataFrame, factors: Sequence[str]) -> pd.DataFrame:
    """The mean over observers of corrected estimates, for each parameter and condition."""
    rows = []
    for labels, own in estimates.groupby(["parameter", *factors], sort=False):
        values = own.groupby("subject")["mean"].mean()
        found = Estimate(values.mean(), values.sem() ** 2, len(values) - 1, np.zeros(0))
        test = found.widened(own[COMMON_SD].mean() ** 2).test() if len(values) > 1 else {"estimate": values.mean()}
        rows.append([*labels, *(test.get(name, np.nan) for name in ("estimate", "low", "high"))])
    return pd.DataFrame(rows, columns=["parameter", *factors, "estimate", "low", "high"])
