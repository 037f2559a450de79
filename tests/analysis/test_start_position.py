import numpy as np
import pandas as pd
import pytest
from scipy import stats
from walks import together, trial

from gazewalk.analysis.anova import anova
from gazewalk.analysis.start_anovas import first_amplitude_anova, model_anova, saccade_number_anova, time_point_anova
from gazewalk.analysis.start_position import (
    horizontal_distance,
    image_focus,
    overshoot,
    start_deviation,
    with_start_columns,
)
from gazewalk.errors import InputError


def curve(data, **options):
    return horizontal_distance(data, seed=1, **options).set_index("time")


def jump(distance, side="left", **labels):
    """Half a second at the start, and then six seconds this far towards the other side."""
    return trial([4, 4 + distance] if side == "left" else [28, 28 - distance], duration=[0.5, 6], **labels)


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_step_is_smoothed_into_a_normal_integral_from_either_side(side):
    table = curve(jump(15, side)).loc[0.2:]
    assert table["mean"].tolist() == pytest.approx(15 * stats.norm.cdf(table.index, 0.5, 0.1), abs=0.01)
    assert table["midline"].tolist() == pytest.approx([12] * len(table))
    assert overshoot(jump(15, side))["overshoot"].item() == pytest.approx(3)


def test_each_trial_has_its_own_clock_and_drops_out_at_its_end():
    data = together(trial([0, 2], duration=[0.2, 0.4]), trial([0, 6], duration=[0.4, 0.6], image="b"))
    table = curve(data, smoothing=0)
    assert table.loc[[0, 0.3, 0.5, 0.8], "mean"].tolist() == pytest.approx([0, 1, 4, 6])
    assert table.loc[[0, 0.5, 0.8], "trials"].tolist() == [2, 2, 1]
    assert table.index.max() == 1


def test_onsets_set_the_clock_and_a_lost_fixation_leaves_no_position():
    data = trial([0, 3, 7], duration=0.2, onset=[100, 100.5, 101.5], index=[1, 2, 4])
    table = curve(data, smoothing=0)
    assert table.loc[[0.45, 0.55, 1.55], "mean"].tolist() == pytest.approx([0, 3, 7])
    assert table.loc[0.72:1.48].empty
    with pytest.raises(InputError, match="onset does not rise"):
        curve(trial([0, 3], onset=[0, 0]))


def test_simulations_are_put_on_the_observed_clock():
    x = np.arange(20.0)
    table = start_deviation(trial(x, onset=0.3 * x), {"copy": trial(x)})
    assert table["absolute"].item() == pytest.approx(0, abs=1e-9)


def test_cousineau_intervals_ignore_what_an_observer_adds_to_every_condition():
    levels = np.random.default_rng(1).normal(8, 2, 60)
    data = together(
        *(
            trial([0, level + effect], duration=[1e-6, 2], subject=k, task=task)
            for k, level in enumerate(levels)
            for task, effect in (("a", 0), ("b", 3))
        )
    )
    plain, within = (curve(data, by="task", cousineau=each, bootstrap=4000, until=1).loc[1] for each in (False, True))
    assert within["mean"].tolist() == pytest.approx(levels.mean() + np.array([0, 3]))
    assert (plain["high"] - plain["low"]).tolist() == pytest.approx([2 * 1.96 * stats.sem(levels)] * 2, rel=0.06)
    assert (within["high"] - within["low"]).max() < 0.02


def test_cousineau_intervals_keep_what_differs_within_observers():
    noise = np.random.default_rng(2).normal(0, 1, 60)
    data = together(
        *(
            trial([0, 5 + k / 10 + sign * each], duration=[1e-6, 2], subject=k, task=sign)
            for k, each in enumerate(noise)
            for sign in (-1, 1)
        )
    )
    table = curve(data, by="task", bootstrap=4000, until=1).loc[1]
    assert (table["high"] - table["mean"]).tolist() == pytest.approx([1.96 * stats.sem(noise)] * 2, rel=0.08)


def test_deviations_that_cancel_are_signed_zero_but_not_absolute_zero():
    observed = jump(10)
    table = start_deviation(observed, {"short": jump(8), "both": trial([4, 15, 13], duration=[0.5, 2.5, 4])})
    # Smoothing the switch from +1 to −1 takes 2σ√(2/π) from the four seconds' area.
    assert table["signed"].tolist() == pytest.approx([-2, 0], abs=1e-3)
    assert table["absolute"].tolist() == pytest.approx([2, 1 - 0.2 * np.sqrt(2 / np.pi) / 4], abs=1e-3)
    with pytest.raises(InputError, match="last beyond 1 s"):
        start_deviation(observed, {"brief": trial([4, 5])})


def halves(right_over_left):
    return np.tile([1, right_over_left], (2, 1))


def test_focus_follows_the_five_percent_rule():
    # With the halves in the ratio 1 : k, the dividing line is (k − 1) / 4k of the width right of the centre.
    ratios = {"1": 1.24, "2": 1.26, "3": 1 / 1.26, "4": 1}
    data, maps = together(*(jump(1, image=name) for name in ratios)), {name: halves(k) for name, k in ratios.items()}
    table = image_focus(data, maps)
    assert table["focus"].tolist() == ["balanced", "right", "left", "balanced"]
    assert table["offset"].tolist() == pytest.approx([0.24 / 4.96, 0.26 / 5.04, -0.26 / 5.04, 0], abs=1e-6)
    averaged = image_focus(data, maps, dict.fromkeys(ratios, halves(1)))
    assert averaged["offset"].tolist() == pytest.approx(table["offset"] / 2, abs=1e-6)
    assert with_start_columns(data, table).trials["start_in_focus"].tolist() == [
        "neutral",
        "opposite",
        "within",
        "neutral",
    ]


def test_anova_of_a_balanced_design_has_the_textbook_sums_of_squares():
    a, b, noise = (each.ravel() for each in np.meshgrid([-1, 1], [-1, 0, 1], [-1, 1]))
    table = anova(3.0 * a + 2 * b + a * b + noise, pd.DataFrame({"a": a, "b": b}))
    assert table[["term", "df", "df_error"]].to_numpy().tolist() == [["a", 1, 6], ["b", 2, 6], ["a × b", 2, 6]]
    assert table["F"].tolist() == pytest.approx([108 / 2, 32 / 2 / 2, 8 / 2 / 2])
    assert table["p"][2] == pytest.approx((1 + 2 * 2 / 6) ** -3)


def test_anova_of_an_unbalanced_design_does_not_credit_one_factor_with_the_other():
    a, b = np.repeat([0, 0, 1, 1], [8, 2, 2, 8]), np.repeat([0, 1, 0, 1], [8, 2, 2, 8])
    table = anova(5.0 * a + np.tile([-1, 1], 10), pd.DataFrame({"b": b, "a": a}))
    # Given b, a keeps the variation 2 × 8 × 2 / 10.
    assert table["F"].tolist() == pytest.approx([0, 25 * 3.2 / (20 / 16), 0], abs=1e-9)


@pytest.fixture(scope="module")
def experiment():
    """Four observers, who differ by ±1 around 10°, go 2° further towards a focus and 2° less far from one."""
    pulls = {"left": -2, "pattern": 0, "right": 2}
    trials = (
        jump(10 + own + (pull if side == "left" else -pull), side, subject=k, image=kind, focus=kind)
        for k, own in enumerate([-1, -1, 1, 1])
        for kind, pull in pulls.items()
        for side in ("left", "right")
    )
    return with_start_columns(together(*trials), "focus")


def test_first_amplitudes_show_just_the_interaction(experiment):
    table = first_amplitude_anova(experiment)
    assert table["term"].tolist() == ["start_side", "focus", "start_side × focus"]
    assert table["F"].tolist() == pytest.approx([0, 0, (16 * 4 / 2) / (24 / 18)], abs=1e-9)
    assert "focus_" in experiment.trials


def test_time_points_compare_observers_means(experiment):
    table = time_point_anova(experiment, times=[2, 60])
    assert table["difference"].tolist() == pytest.approx([-2, 2, -4, 2, -2, 4])
    assert table["F"].tolist() == pytest.approx([6, 6, 24] * 2)  # d² / (4/3 × 2/4)
    assert set(table["df_error"]) == {6}
    with pytest.raises(InputError, match="needs the column 'start_side'"):
        time_point_anova(jump(1))


def test_models_are_compared_on_each_observers_deviation():
    def study(distances):
        return together(*(jump(d + more, subject=k, task=more) for k, d in enumerate(distances) for more in (0, 1)))

    table = model_anova(study([10] * 3), {"far": study([11, 12, 13]), "near": study([9, 9.5, 7])}, "task")
    assert table["deviation"].tolist() == ["absolute", "signed"] * 2
    for row, near in zip(table.itertuples(), [[1, 0.5, 3], [-1, -0.5, -3]] * 2, strict=True):
        assert pytest.approx(stats.ttest_ind([1, 2, 3], near).statistic ** 2, rel=1e-4) == row.F
        assert row.p_paired == pytest.approx(stats.ttest_rel([1, 2, 3], near).pvalue, rel=1e-4)


def test_each_saccade_is_compared_with_the_next():
    data = together(*(trial(np.cumsum([0, 8 + e, 4 + e, 4 - e]), subject=k) for k, e in enumerate([-1, -1, 1, 1])))
    table = saccade_number_anova(data)
    assert table[["saccade", "difference", "F"]].to_numpy() == pytest.approx(np.array([[1, 4, 24], [2, 0, 0]]))
