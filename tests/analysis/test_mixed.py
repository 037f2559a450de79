import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import gazewalk as gw
from gazewalk.analysis.contrasts import contrast_matrix
from gazewalk.analysis.intervals import clustered_mean
from gazewalk.analysis.mixed import box_cox


@pytest.mark.parametrize(
    "name", [f"{case}_{method}" for case in ("a", "b", "c", "b_sing", "c_sing", "c_ms") for method in ("ML", "REML")]
)
def test_mixed_models_match_lme4(shared, name):
    reference = json.loads((shared / "data/lme4/lme4_results.json").read_text())["fits"][name]
    table = pd.read_csv(shared / "data/lme4" / reference["data"])
    if name.startswith("c"):
        latency = table["latency_ms" if "_ms" in name else "latency"]
        predictors = pd.DataFrame(
            {
                "l": latency,
                "s1": table["s1"],
                "s2": table["s2"],
                "l1": latency * table["s1"],
                "l2": latency * table["s2"],
            }
        )
    else:
        predictors = table[["c1", "c2", "c3"]]
    slopes = {"subject": list(predictors)} if name.startswith("b") else None
    fit = gw.mixed_model(
        table[reference["formula"].split()[0]],
        predictors,
        table.filter(["subject", "image"]),
        slopes,
        reml=reference["REML"],
    )
    np.testing.assert_allclose(fit.fixed["estimate"], reference["beta"], rtol=1e-3)
    np.testing.assert_allclose(fit.fixed["se"], reference["se"], rtol=2e-3)
    np.testing.assert_allclose(fit.fixed["df"], reference["df"], rtol=2e-2)
    np.testing.assert_allclose(
        sorted(fit.random_sd.values()),
        sorted(each["sdcor"] for each in reference["varcorr"]),
        atol=2e-3 * reference["sigma"],
    )
    assert fit.singular == reference["singular"]


def test_the_bootstrap_spreads_as_the_standard_errors_say():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"subject": np.repeat(range(30), 10), "x": rng.normal(size=300)})
    fit = gw.mixed_model(rng.normal(size=30)[table["subject"]] + rng.normal(size=300), table[["x"]], table[["subject"]])
    np.testing.assert_allclose(fit.bootstrap(300, rng).std(axis=0), fit.fixed["se"], rtol=0.15)


def test_box_cox_matches_scipy_and_shifts_negative_values():
    values = np.random.default_rng(1).gamma(3, size=500)
    assert box_cox(values, np.ones((500, 1)))[1:] == pytest.approx((stats.boxcox(values)[1], 0), abs=0.051)
    transformed, _, shift = box_cox(-values, np.ones((500, 1)))
    assert shift > values.max()
    assert (np.argsort(transformed) == np.argsort(-values)).all()


def test_default_contrasts():
    assert contrast_matrix("task", ["a", "b"]).to_dict("index") == {"b − a": {"a": -1, "b": 1}}
    assert list(contrast_matrix("session", ["1", "2", "10"]).index) == ["2 − 1", "10 − 2"]
    assert contrast_matrix("task", ["a", "b", "c"]).loc["b − others"].tolist() == [-0.5, 1, -0.5]


@pytest.mark.parametrize(
    ("weights", "message"),
    [({"a": 1, "bb": -1}, "Did you mean 'b'"), ({"a": 1, "b": 1}, "sum to 2"), ({"a": 0}, "not all be 0")],
)
def test_bad_contrasts_are_refused(weights, message):
    with pytest.raises(gw.InputError, match=message):
        contrast_matrix("task", ["a", "b"], {"mine": weights})


def test_a_mean_over_one_kind_of_cluster_has_students_interval():
    table = pd.DataFrame(
        {"subject": np.repeat(range(8), 5), "image": 1, "value": np.random.default_rng(2).normal(size=40)}
    )
    found = clustered_mean(table["value"], pd.Series(2, table.index), table[["subject", "image"]])
    expected = stats.ttest_1samp(table.groupby("subject")["value"].mean(), 0).confidence_interval()
    assert (found["low"], found["high"]) == pytest.approx(expected)


def test_intervals_cover_with_crossed_observers_and_images():
    rng, clusters = (
        np.random.default_rng(3),
        pd.MultiIndex.from_product([range(15), range(15)], names=["subject", "image"]).to_frame(index=False),
    )
    draws = (
        pd.Series((rng.normal(size=(15, 1)) + rng.normal(size=15) + rng.normal(size=(15, 15))).ravel())
        for _ in range(200)
    )
    found = pd.DataFrame(clustered_mean(values, pd.Series(1, clusters.index), clusters) for values in draws)
    assert 0.92 < ((found["low"] < 0) & (found["high"] > 0)).mean() < 0.995
