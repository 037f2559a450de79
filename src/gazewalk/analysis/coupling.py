"""Does saliency lengthen fixations? The `centered` timer against the `constant` one."""

import pandas as pd

from gazewalk.analysis.comparison import paired_differences
from gazewalk.analysis.intervals import clustered_mean

CENTERED, CONSTANT = "centered", "constant"


def _coupling(fits: pd.DataFrame) -> dict[str, float]:
    if "subject" in fits and fits["subject"].nunique() > 2:
        return clustered_mean(fits["mean"], pd.Series(1.0, fits.index), fits[["subject"]])
    # With so few observers, the claim is about their own fits. Folds share data, so they add no precision.
    independent = len(fits) / (fits["fold"].nunique() if "fold" in fits else 1)
    mean, reach = fits["mean"].mean(), 1.96 * ((fits["sd"] ** 2).mean() / independent) ** 0.5
    return {"mean": mean, "low": mean - reach, "high": mean + reach}


def saliency_and_duration(parameters: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """An answer for each density, from the tables of fits of models named "centered" and "constant".

    It is yes when the coupling's 95% interval lies below zero, and it also predicts held-out durations better.
    """
    rows = []
    for density, fits in parameters[parameters["parameter"] == "coupling"].groupby("density", sort=False):
        coupling = _coupling(fits)
        paired = paired_differences(scores[scores["density"] == density]).query("measure == 'temporal'")
        gain = paired.iloc[0] if len(paired) else pd.Series(float("nan"), ["mean", "low", "high"])
        helps = not gain["low"] <= 0  # without held-out trials, the coupling alone decides
        answer = (
            "yes"
            if helps and coupling["high"] < 0
            else "no, it shortens them"
            if helps and coupling["low"] > 0
            else "no"
        )
        rows.append(
            {
                "density": density,
                "answer": answer,
                **{f"coupling_{name}": value for name, value in coupling.items()},
                **{f"gain_{name}": gain[name] for name in ("mean", "low", "high")},
                "converged": parameters.loc[parameters["density"] == density, "converged"].all(),
            }
        )
    return pd.DataFrame(rows)
