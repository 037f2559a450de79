"""Effects of conditions on fitted parameters (the paper's Eq. 17).

Each observer and condition enters with one number, so posterior draws are never counted as observers.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from gazewalk.analysis.contrasts import Contrasts, coded, coding, contrast_matrix, levels_of, sum_coding
from gazewalk.analysis.mixed import box_cox, independent_columns, mixed_model
from gazewalk.errors import InputError

COLUMNS = [
    *("parameter", "factor", "contrast", "varies", "estimate", "low", "high"),
    *("transformed_estimate", "se", "df", "t", "p", "p_holm", "power", "shift", "observers", "singular", "note"),
]
_MOST_SLOPES = 4
_VALUE = " value"  # no column of a user's can start with a space


def varies_within_observers(table: pd.DataFrame, column: str) -> bool:
    return bool(table.groupby("subject")[column].nunique().max() > 1)


def _slopes(rows: pd.DataFrame, factor: str, codes: pd.DataFrame, y: pd.Series) -> list[str]:
    """Eq. 17's random slopes, as far as one number a cell identifies them.

    The contrast that varies least between observers is the residual, and each other has a slope for its excess.
    In a complete design that gives exactly the paired t test, whatever the contrasts' variances are.
    """
    cells = (
        y.set_axis(pd.MultiIndex.from_frame(rows[["subject", factor]])).unstack().reindex(columns=codes.index).dropna()
    )
    if len(cells) < 3:
        return []
    spread = (cells @ (codes / np.linalg.norm(codes, axis=0))).var()
    if len(spread) > _MOST_SLOPES:
        return [spread.index[0]] if spread.iloc[0] > spread.iloc[1:].mean() else []
    return list(spread.index.drop(spread.idxmin()))


def _tested(
    rows: pd.DataFrame, own: pd.DataFrame, others: pd.DataFrame, factor: str | None, codes: pd.DataFrame | None
) -> dict[str, object]:
    """The test of the first of the `own` predictors, on the Box–Cox scale, and its estimate in the original units."""
    predictors = independent_columns(pd.concat([own, others], axis="columns"))
    if np.linalg.matrix_rank(np.column_stack([np.ones(len(rows)), own.iloc[:, 1:], others])) == predictors.shape[1] + 1:
        raise InputError("It cannot be told apart from the other factors and covariates.")
    repeated = rows["subject"].duplicated().any()
    observers = pd.get_dummies(rows["subject"]) if repeated else np.ones(len(rows))
    design = np.column_stack([observers, predictors]).astype(np.float64)
    if rows["subject"].nunique() < 3 or np.linalg.matrix_rank(design) >= len(rows):
        raise InputError("There are too few observers.")
    transformed, power, shift = box_cox(rows[_VALUE], design)
    fits = []
    for y in (rows[_VALUE], pd.Series(transformed, rows.index)):
        slopes = _slopes(rows, factor, codes, y) if factor and codes is not None and repeated else []
        fits.append(mixed_model(y, predictors, rows[["subject"]], {"subject": slopes}))
    plain, test = (fit.fixed.iloc[1] for fit in fits)
    return {
        **plain[["estimate", "low", "high"]],
        "transformed_estimate": test["estimate"],
        **test[["se", "df", "t", "p"]],
        "power": power,
        "shift": shift,
        "singular": fits[1].singular,
        "note": "" if fits[1].converged else "The mixed model did not converge.",
    }


def _effects_on_one(
    table: pd.DataFrame, value: str, matrices: Mapping[str, pd.DataFrame], covariates: Sequence[str]
) -> list[dict[str, object]]:
    numbers = {name: coded(table[name], sum_coding(levels_of(table[name]), name)) for name in matrices}
    numbers |= {name: table[[name]].astype(float) - table[name].astype(float).mean() for name in covariates}
    everything = pd.concat([table[value].rename(_VALUE), *numbers.values()], axis="columns")
    found = []
    for name, own_numbers in numbers.items():
        # Averaging over the other columns leaves one row for each observer and level.
        means = everything.groupby([table["subject"], table[name].rename(" level")]).mean()
        rows = means[[_VALUE]].reset_index().rename(columns={" level": name})
        others = means.drop(columns=[_VALUE, *own_numbers]).reset_index(drop=True)
        varies = "within" if varies_within_observers(table, name) else "between"
        for contrast in matrices[name].index if name in matrices else [f"per unit of {name}"]:
            row: dict[str, object] = {
                "factor": name,
                "contrast": contrast,
                "varies": varies,
                "observers": rows["subject"].nunique(),
            }
            try:
                if name in matrices:
                    weights, present = matrices[name].loc[contrast], levels_of(rows[name])
                    if weights.drop(present).any():
                        raise InputError("One of its levels has no fit.")
                    codes = coding(weights[present], " contrast")
                    row |= _tested(rows, coded(rows[name], codes), others, name, codes)
                else:
                    row |= _tested(rows, means[[name]].reset_index(drop=True), others, None, None)
            except InputError as error:
                row["note"] = f"Not tested. {error}"
            found.append(row)
    return found


def _holm(p: pd.Series) -> pd.Series:
    ordered = p.dropna().sort_values()
    return (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1).reindex(p.index)


def parameter_effects(
    estimates: pd.DataFrame,
    factors: Mapping[str, Contrasts | None],
    covariates: Sequence[str] = (),
    value: str = "mean",
) -> pd.DataFrame:
    """Test each contrast and covariate on each parameter of one model and density.

    `estimates` has `subject`, `parameter`, the factors, the covariates and `value`. A factor without contrasts gets
    the default ones. `estimate`, `low` and `high` are in the parameter's own units. The test is on the Box–Cox scale.
    """
    matrices = {name: contrast_matrix(name, levels_of(estimates[name]), given) for name, given in factors.items()}
    rows = [
        {"parameter": parameter, **row}
        for parameter, table in estimates.groupby("parameter", sort=False)
        for row in _effects_on_one(table, value, matrices, covariates)
    ]
    effects = pd.DataFrame(rows).reindex(columns=COLUMNS)
    return effects.assign(p_holm=_holm(effects["p"]))
