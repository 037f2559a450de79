"""Does saliency lengthen fixations? The `centered` timer against the `constant` one."""

import pandas as pd

from gazewalk.analysis.comparison import paired_differences
from gazewalk.analysis.intervals import clustered_mean

CENTERED, CONSTANT = "centered", "constant"
NEGLIGIBLE = 0.01  # change in the log duration for each doubling of saliency


def _coupling(fits: pd.DataFrame) -> dict[str, float]:
    if "subject" in fits and fits["subject"].nunique() > 2:
        return clustered_mean(fits["mean"], pd.Series(1.0, fits.index), fits[["subject"]])
    # With so few observers, the claim is about their own fits. Folds share data, so they add no precision.
    independent = len(fits) / (fits["fold"].nunique() if "fold" in fits else 1)
    mean, reach = fits["mean"].mean(), 1.96 * ((fits["sd"] ** 2).mean() / independent) ** 0.5
    return {"mean": mean, "low": mean - reach, "high": mean + reach}


def _verdict(coupling: dict[str, float], gain: pd.Series) -> tuple[str, str]:
    if coupling["high"] < 0 and gain["high"] < 0:
        return "undecided", "the coupling is below zero, but it predicts held-out durations worse"
    if coupling["high"] < 0:
        return "yes", "the coupling is below zero" + (
            ", and it predicts held-out durations better" * bool(gain["low"] > 0)
        )
    if coupling["low"] > 0:
        return "no", "the coupling is above zero, so saliency shortens them"
    if coupling["low"] > -NEGLIGIBLE:
        return "no", f"twice the saliency lengthens them by less than {NEGLIGIBLE:.0%}, if at all"
    return "undecided", f"the interval holds both no change and one of over {NEGLIGIBLE:.0%}"


def saliency_and_duration(parameters: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """Say whether fixations last longer on salient places.

    Parameters
    ----------
    parameters, scores : pandas.DataFrame
        The tables of fits of models named "centered" and "constant", with those timers.

    Returns
    -------
    pandas.DataFrame
        A row for each density. Its `answer` is "yes", "no" or "undecided", and `reason` says why.
    """
    rows = []
    for density, fits in parameters[parameters["parameter"] == "coupling"].groupby("density", sort=False):
        coupling = _coupling(fits)
        paired = paired_differences(scores[scores["density"] == density]).query("measure == 'temporal'")
        gain = (
            paired.iloc[0][["mean", "low", "high"]] if len(paired) else pd.Series(float("nan"), ["mean", "low", "high"])
        )
        if len(paired) and paired.iloc[0]["second"] == CONSTANT:
            gain = -gain.set_axis(["mean", "high", "low"])
        rows.append(
            {
                "density": density,
                **dict(zip(("answer", "reason"), _verdict(coupling, gain), strict=True)),
                **{f"coupling_{name}": value for name, value in coupling.items()},
                **{f"gain_{name}": gain[name] for name in ("mean", "low", "high")},
                "converged": parameters.loc[parameters["density"] == density, "converged"].all(),
            }
        )
    return pd.DataFrame(rows)
