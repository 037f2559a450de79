import numpy as np
import oracle
import pandas as pd
import pytest
import xarray as xr
from arviz_stats.base import array_stats
from builders import SIZE, blob_map, random_table, read
from scipy import special, stats

import gazewalk as gw
from gazewalk.fitting.posterior import densest_half

SALIENCY = blob_map(np.random.default_rng(1), 64)
MAPS = gw.densities_from_arrays(dict.fromkeys(range(1, 6), SALIENCY), grid=64)
TEMPLATE = read(random_table(np.random.default_rng(0), subjects=1, images=5, fixations=12))
FIXED = {"omega_a": 10, "sigma_f": 4, "gamma": 1, "eta": 0.5}
MODEL = gw.model("scenewalk2023", fixed=FIXED, timing="constant")


@pytest.fixture(scope="module")
def data():
    return MODEL.simulate(TEMPLATE, MAPS, {"sigma_a": 4, "log10_zeta": -1}, seed=1)


@pytest.fixture(scope="module")
def posterior(data):
    return gw.fit(MODEL, data, MAPS, seed=1)


@pytest.fixture(scope="module")
def grids(data):
    """For the spatial and the temporal pair of parameters: their values on a grid, and the oracle's log likelihood."""
    widths, noises = np.linspace(1, 12, 45), np.linspace(-9.99, -0.01, 200)
    rows, columns = data.cells(64)
    before_noise = [
        [
            each[rows[start + n], columns[start + n]]
            for start in data.bounds[:-1]
            for n, each in enumerate(
                oracle.target_maps(
                    *(data.column(name)[start : start + 12] for name in ("x", "y", "duration")),
                    SALIENCY,
                    SIZE,
                    {"sigma_a": width, "log10_zeta": -300},
                ),
                1,
            )
        ]
        for width in widths
    ]
    zeta = 10 ** noises[:, None]
    spatial = np.log((1 - zeta) * np.array(before_noise)[:, None] + zeta / 64**2).sum(axis=2)
    log_rate, q = np.meshgrid(np.linspace(1.5, 4.5, 200), np.linspace(1, 14.99, 200), indexing="ij")
    temporal = stats.gamma.logpdf(
        gw.durations(data)["duration"].to_numpy()[:, None, None], q, scale=np.exp(-log_rate)
    ).sum(axis=0)
    return [
        (dict(zip(("sigma_a", "log10_zeta"), np.meshgrid(widths, noises, indexing="ij"), strict=True)), spatial),
        ({"log_rate": log_rate, "q": q}, temporal),
    ]


def log_posterior(values, log_likelihood):
    return log_likelihood + sum(MODEL.priors[name].log_density(grid) for name, grid in values.items())


@pytest.mark.parametrize("sampler", ["importance", "dream"])
def test_posteriors_match_quadrature_of_the_oracle(data, grids, sampler):
    found = gw.fit(MODEL, data, MAPS, seed=2, sampler=sampler)
    assert found.converged
    for values, log_likelihood in grids:
        weights = special.softmax(log_posterior(values, log_likelihood))
        for name, grid in values.items():
            mean = (weights * grid).sum()
            sd = np.sqrt((weights * (grid - mean) ** 2).sum())
            assert (found.draws[name].mean(), found.draws[name].std()) == pytest.approx((mean, sd), abs=0.15 * sd)


def test_the_evidence_matches_quadrature(posterior, grids):
    areas = [np.prod([np.diff(np.unique(grid))[0] for grid in values.values()]) for values, _ in grids]
    assert posterior.log_evidence == pytest.approx(
        sum(special.logsumexp(log_posterior(*each), b=area) for each, area in zip(grids, areas, strict=True)), abs=0.15
    )


@pytest.mark.parametrize("sampler", ["map", "ml"])
def test_point_estimates_are_the_grids_peak(data, grids, sampler):
    found = gw.fit(MODEL, data, MAPS, seed=1, sampler=sampler).summary().set_index("parameter")
    assert found["converged"].all()
    for values, log_likelihood in grids:
        peak = (log_posterior(values, log_likelihood) if sampler == "map" else log_likelihood).argmax()
        for name, grid in values.items():
            if grid.flat[peak] == -9.99:  # these data have no random target, and the likelihood is flat towards ζ = 0
                assert 10 ** found.loc[name, "estimate"] < 1e-3
            else:
                assert found.loc[name, "estimate"] == pytest.approx(grid.flat[peak], abs=0.15)


def test_a_fit_depends_on_its_seed_and_not_on_threads(data, posterior):
    pd.testing.assert_frame_equal(gw.fit(MODEL, data, MAPS, seed=1, jobs=3).draws, posterior.draws, check_exact=True)
    assert not gw.fit(MODEL, data, MAPS, seed=2).draws.equals(posterior.draws)


def test_small_calibration():
    maps, ranks = gw.densities_from_arrays(dict.fromkeys(range(1, 6), SALIENCY), grid=12), []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        truth = pd.Series(
            {name: float(prior.from_normal(rng.standard_normal())) for name, prior in MODEL.priors.items()}
        )
        ranks.append(
            (gw.fit(MODEL, MODEL.simulate(TEMPLATE, maps, truth, seed=rng), maps, seed=seed).draws < truth).mean()
        )
    ranks = np.ravel(ranks)
    assert stats.kstest(ranks, "uniform").pvalue > 0.01
    low, high = stats.binom.interval(0.99, len(ranks), 0.9)
    assert low <= (abs(ranks - 0.5) <= 0.45).sum() <= high


def test_the_estimate_is_the_centre_of_the_densest_half():
    assert densest_half(stats.expon.ppf(np.linspace(0, 1, 5000, endpoint=False))).mean() == pytest.approx(
        np.log(2) / 2, abs=1e-3
    )


def test_a_stored_posterior_opens_whole_and_passes_arvizs_own_checks(posterior, tmp_path):
    (tmp_path / "fit.nc").write_bytes(posterior.to_netcdf())
    pd.testing.assert_frame_equal(gw.load_posterior(tmp_path / "fit.nc").summary(), posterior.summary())
    with xr.open_datatree(tmp_path / "fit.nc") as tree:
        assert tree["posterior"]["sigma_a"].dims == ("chain", "draw")
        assert array_stats.rhat(tree["posterior"]["sigma_a"].to_numpy()) <= 1.01
        assert tree.attrs["format_version"] == 2


def test_a_later_format_is_refused(posterior, tmp_path):
    tree = posterior.to_datatree()
    tree.attrs["format_version"] = 99
    tree.to_netcdf(tmp_path / "fit.nc")
    with pytest.raises(gw.InputError, match="Upgrade"):
        gw.load_posterior(tmp_path / "fit.nc")


def test_a_posterior_brings_what_its_fit_held_fixed(data):
    held = gw.model("scenewalk2023", fixed=FIXED | {"gamma": 2, "sigma_a": 3}, timing="none")
    found = gw.fit(held, data, MAPS, seed=1, sampler="map")
    pd.testing.assert_frame_equal(
        gw.model("scenewalk2023", timing="none").score(data, MAPS, found), held.score(data, MAPS, found)
    )


def test_the_public_log_likelihood_is_the_oracles(data, grids):
    (space, spatial), (time, temporal) = grids
    cells = (10, 150), (30, 120), (20, 60)
    draws = {name: [grid[cell] for cell in cells] for name, grid in (space | time).items()}
    found = MODEL.log_likelihood(data, MAPS, draws)
    assert found.shape == (3, 5)
    np.testing.assert_allclose(found.sum(axis=1), [spatial[cell] + temporal[cell] for cell in cells], atol=1e-3)
    assert gw.model("scenewalk2023").log_likelihood(data, MAPS, {"t_alpha": 0, "t_beta": [-1, 0]})[1, 0] == -np.inf


def test_a_stored_fit_has_each_trials_likelihood_for_arviz(data, posterior, tmp_path):
    import arviz as az

    (tmp_path / "fit.nc").write_bytes(posterior.to_netcdf())
    stored = gw.load_posterior(tmp_path / "fit.nc")
    np.testing.assert_allclose(
        stored.log_likelihood.reshape(-1, 5), MODEL.log_likelihood(data, MAPS, stored), rtol=1e-5
    )
    pd.testing.assert_frame_equal(stored.peaks, posterior.peaks, check_column_type=False, check_index_type=False)
    assert float(az.summary(stored.to_datatree()).loc["sigma_a", "mean"]) == pytest.approx(
        stored.draws["sigma_a"].mean(), abs=0.1
    )
    wrong = gw.fit(MODEL.variant(fixed={"sigma_a": 25}), data, MAPS, seed=1)
    assert az.compare({"wrong": wrong.to_datatree(), "right": stored.to_datatree()}).index[0] == "right"


def test_reweighting_gives_the_mean_under_a_stronger_prior(data):
    def fitted(sd):
        prior = gw.Prior(mean=2, sd=sd, low=0.5, high=15)
        model = gw.model("density", timing="constant", fixed={"log_rate": 3}, priors={"q": prior})
        return gw.fit(model, data, MAPS, seed=1), prior

    (posterior, prior), q = fitted(0.4), np.linspace(0.5, 15, 3000)
    log_likelihood = stats.gamma.logpdf(gw.durations(data)[["duration"]], q, scale=np.exp(-3)).sum(axis=0)
    found = posterior.prior_sensitivity().iloc[0]
    for name, power in ("mean_weaker", 0.8), ("mean_stronger", 1.25):
        expected = special.softmax(log_likelihood + power * prior.log_density(q)) @ q
        assert found[name] == pytest.approx(expected, abs=0.3 * found["sd"])
    assert found["mean_weaker"] - found["mean_stronger"] > found["sd"]
    assert found["prior_sensitivity"] > 0.05 > fitted(20)[0].prior_sensitivity()["prior_sensitivity"][0]
