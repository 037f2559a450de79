"""Outside models, and the metrics that any model gets."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from builders import QUICK, SIZE, blob_map, one_trial, printed_table, random_table, read, write_study
from PIL import Image

import gazewalk as gw

RNG = np.random.default_rng(1)
MAPS = gw.densities_from_arrays({image: blob_map(RNG, 32) for image in (1, 2, 3, "a")}, grid=32)
TABLE = random_table(RNG, subjects=3, images=3, fixations=7).query("not (index == 4 and image == 2)")
DATA = read(TABLE.assign(next_x=TABLE["x"].shift(-1)))
OURS = gw.model("scenewalk2023").with_timer(None)


def wrapped(trial, history):
    so_far = one_trial(*history[["x", "y", "duration"]].to_numpy().T, trial.size, history["index"])
    return np.log(OURS.predict(so_far, gw.densities_from_arrays({"a": trial.density}, grid=32))[-1])


def test_our_model_wrapped_scores_and_simulates_as_it_does_natively():
    outside, metrics = gw.outside_model(wrapped), ["nss", "auc", "information_gain"]
    scores = [model.score(DATA, MAPS, metrics=metrics) for model in (outside, OURS)]
    pd.testing.assert_frame_equal(*scores, atol=2e-3)
    paths = [model.simulate(DATA, MAPS, seed=1).table for model in (outside, OURS)]
    pd.testing.assert_frame_equal(*paths)
    np.testing.assert_allclose(outside.log_likelihood(DATA, MAPS), OURS.log_likelihood(DATA, MAPS), atol=1e-3)


def test_any_resolution_keeps_each_regions_probability_and_the_future_is_out_of_reach():
    seen = []

    def left_heavy(trial, history):
        seen.append(history.copy())
        history["x"] = -1.0
        return np.log(np.tile(np.repeat([3.0, 1.0], 50), (75, 1))) + 17

    bits = gw.outside_model(left_heavy).score(DATA, MAPS)["spatial_bits"] + 10
    expected = np.log2(np.where(DATA.column("x") < SIZE[0] / 2, 1.5, 0.5))
    np.testing.assert_allclose(bits[DATA.position_scored], expected[DATA.position_scored])
    assert [len(each) for each in seen] == DATA.position_in_trial[DATA.position_scored].tolist()
    pd.testing.assert_frame_equal(seen[2], DATA.fixations[["index", "x", "y", "duration"]][:3])


@pytest.mark.parametrize(
    ("returned", "cause"),
    [
        (np.zeros((32, 24)), "32 rows and 24 columns"),
        (np.zeros(5), r"shape \(5,\)"),
        (None, "object values"),
        (np.full((3, 4), np.nan), "NaN"),
        (np.full((3, 4), 1 / 12), "its natural logarithm"),
        (np.where(np.eye(64)[::-1], 0, -np.inf), "no probability at all"),
        (KeyError("oops"), "KeyError: 'oops'"),
    ],
)
def test_a_fault_names_the_model_and_the_trial(returned, cause):
    def broken(trial, history):
        if trial.image != "2":
            return np.zeros((3, 4))
        if isinstance(returned, Exception):
            raise returned
        return returned

    with pytest.raises(gw.InputError, match=cause) as raised:
        gw.outside_model(broken).score(DATA, MAPS)
    assert "The model broken" in str(raised.value)
    assert "subject 1, image 2, trial 1" in str(raised.value)


CODE = """
import numpy as np

def static(trial, history):
    return np.log(trial.density)

class Learner:
    def train(self, examples):
        self.seen = {(trial.subject, trial.image) for trial, _ in examples}

    def predict(self, trial, history):
        return np.log(trial.density) * ((trial.subject, trial.image) in self.seen)
"""


def test_in_a_study_it_trains_on_each_folds_training_trials_and_gets_the_same_rows(tmp_path):
    (tmp_path / "theirs.py").write_text(CODE)
    more = QUICK.replace('"quick"]', '"static", "learner"]') + "folds = 2\n"
    more += '[models.static]\noutside = "theirs.py:static"\n[models.learner]\noutside = "theirs.py:Learner"\n'
    study = gw.load_study(path := write_study(tmp_path, random_table(np.random.default_rng(2), subjects=4), more))
    gw.run_study(study, tmp_path / "results")
    gains, metrics = (pd.read_csv(tmp_path / f"results/tables/{name}.csv") for name in ("gains", "metric_means"))
    gains, metrics = gains.set_index("model")[["mean", "low", "high"]], metrics.set_index(["source", "metric"])
    np.testing.assert_allclose(gains.loc["static"], gains.loc["density"], atol=1e-5)
    for source in "static", "(the other observers)":
        np.testing.assert_allclose(metrics.loc[source], metrics.loc["density"], atol=2e-3)
    assert gains.loc["learner", "mean"] == pytest.approx(0, abs=1e-9)
    assert metrics.loc[("(the centre bias)", "information_gain"), "mean"] == pytest.approx(0, abs=1e-5)
    assert "auc" in printed_table("score", path, "--model", "learner", "--metric", "auc")

    with pytest.raises(gw.InputError, match="has yet to train"):
        study.model("learner").score(study.data, study.densities())
    stored = gw.load_results(tmp_path / "results").study
    with pytest.raises(gw.InputError, match="never runs code that is stored"):
        stored.models["static"].score(stored.data, stored.densities())


def test_the_metrics_have_their_closed_forms():
    quarter = np.ones((32, 32))
    quarter[:16, :16] = 5
    trial, maps = one_trial([1, 2, 30], [1, 2, 20], [0.2] * 3), gw.densities_from_arrays({"a": quarter}, grid=32)
    flat = gw.densities_from_arrays({"a": np.ones((8, 8))}, grid=8)
    options = {"metrics": ["information_gain", "nss", "auc"], "baseline": flat}
    found, uniform = (gw.model(name).score(trial, maps, **options).iloc[:, -3:] for name in ("density", "uniform"))
    np.testing.assert_allclose(found, [[np.nan] * 3, [np.log2(2.5), 3**0.5, 0.875], [-1, -(3**-0.5), 0.375]], atol=1e-5)
    np.testing.assert_allclose(uniform[1:], [[0, 0, 0.5]] * 2, atol=1e-6)
    with pytest.raises(gw.InputError, match="Did you mean 'nss'"):
        gw.model("density").score(trial, maps, metrics=["ns"])


def test_a_model_goes_to_pysaliencys_interface_and_back(tmp_path):
    Image.new("L", (128, 96)).save(tmp_path / "1.png")
    saliency = SimpleNamespace(log_density=lambda stimulus: np.log(MAPS.map(image=1)))
    there = gw.ForPysaliency(OURS, saliency, pixels_per_degree=4, parameters={"sigma_a": 3}, grid=32)
    data = DATA.select(image=1)
    back = gw.outside_model(there, pictures=tmp_path).score(data, MAPS)
    pd.testing.assert_frame_equal(back, OURS.score(data, MAPS, {"sigma_a": 3}), atol=1e-4)
    assert np.exp(there.conditional_log_density(np.zeros((96, 128)), [], [], [])).sum() == pytest.approx(1)
    with pytest.raises(gw.InputError, match="needs the picture"):
        gw.outside_model(there).score(data, MAPS)
    with pytest.raises(gw.InputError, match="in seconds"):
        there.conditional_log_density(np.zeros((96, 128)), [9], [9], [0], {"duration_hist": [250]})
