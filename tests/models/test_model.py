import numpy as np
import oracle
import pandas as pd
import pytest
from builders import SIZE, blob_map, one_trial, random_table, read
from scipy import special, stats

import gazewalk as gw

SCENEWALK = gw.model("scenewalk2023")


@pytest.fixture(scope="module")
def data():
    return read(random_table(np.random.default_rng(0), subjects=4, images=5, fixations=12))


@pytest.fixture(scope="module")
def maps():
    rng = np.random.default_rng(1)
    return gw.densities_from_arrays({image: blob_map(rng) for image in range(1, 6)})


def test_baselines(data, maps):
    assert (gw.model("uniform").score(data, maps)["spatial_bits"].dropna() == -14).all()
    scores = gw.model("density").score(data, maps)
    table = data.table
    expected = [
        np.log2(maps.map(image=row.image)[int(row.y / 24 * 128), int(row.x / 32 * 128)]) for row in table.itertuples()
    ]
    np.testing.assert_allclose(scores["spatial_bits"], np.where(table["index"] > 1, expected, np.nan), atol=1e-6)
    assert scores["temporal_bits"].isna().all()
    assert list(scores) == ["subject", "image", "trial", "index", "spatial_bits", "temporal_bits"]


@pytest.mark.parametrize("cells", [128, 48])
@pytest.mark.parametrize("timing", ["paper", "centered", "constant"])
def test_timers_are_gamma_densities(timing, cells):
    rng = np.random.default_rng(2)
    saliency, x, y, duration = blob_map(rng, cells), rng.uniform(0, 32, 9), rng.uniform(0, 24, 9), rng.gamma(4, 0.07, 9)
    s = oracle.log2_saliency(x, y, saliency, SIZE)[1:-1]
    parameters, rate = {
        "paper": ({"t_alpha": 2, "t_beta": -1.1}, 2 - 1.1 * s),
        "centered": ({"log_rate": 2.5, "coupling": -0.2}, np.exp(2.5 - 0.2 * (s - s.mean()))),
        "constant": ({"log_rate": 2.5}, np.exp(2.5)),
    }[timing]
    maps = gw.densities_from_arrays({"a": saliency}, grid=cells)
    bits = SCENEWALK.variant(timing=timing).score(one_trial(x, y, duration), maps, parameters | {"q": 3.3})[
        "temporal_bits"
    ]
    np.testing.assert_allclose(bits, [np.nan, *oracle.gamma_bits(duration[1:-1], 3.3, rate), np.nan], atol=1e-5)


def test_a_prepared_timer_keeps_the_training_datas_mean(data, maps):
    model = SCENEWALK.variant(timing="centered", fixed={"coupling": -0.5})
    test = data.select(subject="2")
    from_whole = model.score(data, maps).query("subject == '2'")["temporal_bits"]
    np.testing.assert_allclose(model.prepare(data, maps).score(test, maps)["temporal_bits"], from_whole)
    assert not np.allclose(model.score(test, maps)["temporal_bits"].dropna(), from_whole.dropna())


def test_scores_depend_neither_on_threads_nor_on_other_trials(data, maps):
    whole = SCENEWALK.score(data, maps, jobs=1)
    pd.testing.assert_frame_equal(whole, SCENEWALK.score(data, maps, jobs=3), check_exact=True)
    alone = SCENEWALK.score(data.select(subject="3", image="4"), maps)
    pd.testing.assert_frame_equal(
        alone, whole.query("subject == '3' and image == '4'").reset_index(drop=True), check_exact=True
    )


def test_over_draws_a_trials_bits_are_its_mean_likelihood(data, maps):
    draws = pd.DataFrame({"sigma_a": [3.0, 7, 12], "q": [2.0, 5, 4]})

    def by_trial(parameters):
        return (
            SCENEWALK.score(data, maps, parameters)
            .groupby(["subject", "image"])[["spatial_bits", "temporal_bits"]]
            .sum()
        )

    each = np.array([by_trial(dict(row)) for _, row in draws.iterrows()])
    np.testing.assert_allclose(by_trial(draws), special.logsumexp(each * np.log(2), axis=0, b=1 / 3) / np.log(2))


def test_followers_track_their_leader_until_set():
    assert SCENEWALK.values({"omega_a": 30, "gamma": 2})["omega_f"] == pytest.approx(3)
    assert SCENEWALK.values({"gamma": 2})["lambda_a"] == 2
    assert SCENEWALK.variant(fixed={"lambda_a": 0.5}).values({"gamma": 2})["lambda_a"] == 0.5
    freed = SCENEWALK.variant(priors={"omega_f": {"mean": 1, "sd": 1, "low": 0, "high": 5}}, fixed={"eta": 0})
    assert set(freed.priors) == set(SCENEWALK.priors) - {"eta"} | {"omega_f"}


def test_priors_are_truncated_normals():
    z = np.linspace(-5, 5, 41)
    for prior in SCENEWALK.priors.values():
        reference = stats.truncnorm(
            (prior.low - prior.mean) / prior.sd, (prior.high - prior.mean) / prior.sd, prior.mean, prior.sd
        )
        values = prior.from_normal(z)
        np.testing.assert_allclose(values, reference.ppf(special.ndtr(z)), atol=1e-6)
        np.testing.assert_allclose(prior.log_density(values), reference.logpdf(values))
        assert prior.variance == pytest.approx(reference.var(), rel=1e-2)
        assert prior.low < prior.from_normal(np.array(-40.0)) < prior.from_normal(np.array(40.0)) < prior.high


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"sigma_aa": 1}, "Did you mean 'sigma_a'"),
        ({"sigma_a": 0}, "sigma_a is 0, but must be above 0"),
        ({"q": float("nan")}, "q is nan"),
        ({"log10_zeta": 0.5}, "at most 0"),
        ({"gamma": "high"}, "not a number"),
        ({"t_alpha": 1, "t_beta": 2}, "t_alpha, t_beta"),
    ],
)
def test_meaningless_values_are_refused(data, maps, parameters, message):
    with pytest.raises(gw.InputError, match=message):
        SCENEWALK.score(data, maps, parameters)


def test_scoring_is_not_limited_to_the_priors_range(data, maps):
    assert np.isfinite(
        SCENEWALK.score(data, maps, {"sigma_a": 80, "gamma": 9, "t_alpha": 12})["spatial_bits"][data.position_scored]
    ).all()


def test_simulated_targets_follow_the_oracles_map():
    saliency = blob_map(np.random.default_rng(5), 12)
    maps, parameters = gw.densities_from_arrays({"a": saliency}, grid=12), {"log10_zeta": -0.7, "sigma_a": 5}
    second = SCENEWALK.simulate(
        one_trial([8, 0], [6, 0], [0.3, 1]), maps, parameters, seed=1, repeats=160_000
    ).table.query("index == 2")
    expected = next(oracle.target_maps([8, 0], [6, 0], [0.3, 1], saliency, SIZE, parameters))
    counts = np.histogram2d(second["y"], second["x"], 12, [(0, 24), (0, 32)])[0]
    assert stats.chisquare(counts.ravel(), 160_000 * expected.ravel()).pvalue > 1e-4
    assert stats.kstest(second["x"] / 32 * 12 % 1, "uniform").pvalue > 1e-4
    rate = 3.9 - 1.35 * oracle.log2_saliency(second["x"], second["y"], saliency, SIZE)
    assert stats.kstest(second["duration"] * rate, "gamma", (5,)).pvalue > 1e-4


def test_later_simulated_targets_follow_the_maps_of_their_own_history(data):
    rng = np.random.default_rng(6)
    maps = gw.densities_from_arrays({image: blob_map(rng, 20) for image in range(1, 6)}, grid=20)
    paths = SCENEWALK.simulate(data, maps, seed=2, repeats=20)
    later = np.flatnonzero(paths.follows)
    predicted = SCENEWALK.predict(paths, maps)[later - 1].reshape(len(later), -1).astype(float)
    rows, columns = paths.cells(20)
    chosen = predicted[np.arange(len(later)), (rows * 20 + columns)[later]]
    # The mass of less probable cells, plus a random share of the chosen one, is uniform if and only if the draw follows
    # the map.
    ranks = (predicted * (predicted < chosen[:, None])).sum(axis=1) + rng.random(len(later)) * (
        predicted * (predicted == chosen[:, None])
    ).sum(axis=1)
    assert stats.kstest(ranks, "uniform").pvalue > 0.01


def test_a_simulation_mirrors_the_trials_and_its_seed(data, maps):
    paths = SCENEWALK.simulate(data, maps, seed=1, jobs=1)
    pd.testing.assert_frame_equal(paths.table.query("index == 1"), data.table.query("index == 1"))
    pd.testing.assert_frame_equal(paths.table, SCENEWALK.simulate(data, maps, seed=1, jobs=2).table)
    assert (paths.counts == data.counts).all()
    assert paths.on_image.all()
    assert not paths.table.equals(SCENEWALK.simulate(data, maps, seed=2).table)
    assert (gw.model("density").simulate(data, maps, seed=1).column("duration") == data.column("duration")).all()


def test_each_simulated_trial_takes_its_own_draw(data, maps):
    draws = pd.DataFrame({"log_rate": [1.0, 6.0]})
    paths = SCENEWALK.variant(timing="constant").simulate(data, maps, draws, seed=1)
    is_slow = (gw.durations(paths).set_index(["subject", "image"])["duration"] > 0.1).groupby(level=[0, 1]).mean()
    assert set(is_slow) == {0, 1}
