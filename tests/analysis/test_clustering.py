from dataclasses import replace

import numpy as np
import pytest
from builders import SIZE, blob_map, random_table, read
from walks import together, trial

import gazewalk as gw
from gazewalk.analysis.clustering import lag_distance, pair_correlation
from gazewalk.errors import InputError

UNIFORM = {"a": np.ones((4, 4))}
ESTIMATORS = pytest.mark.parametrize("estimator", ["ratio", "reweighted"])


@pytest.fixture(scope="module")
def draws():
    """Independent draws from two lumpy maps, made without any model."""
    rng, scenes = np.random.default_rng(1), np.random.default_rng([1])  # fresh seeds change the draws alone
    maps = {image: blob_map(scenes, 32) for image in "12"}
    table = random_table(rng, subjects=600, images=2, fixations=60)
    for image, values in maps.items():
        rows = table["image"] == int(image)
        row, column = np.divmod(rng.choice(32**2, rows.sum(), p=values.ravel()), 32)
        table.loc[rows, ["x", "y"]] = (np.column_stack([column, row]) + rng.random((rows.sum(), 2))) / 32 * SIZE
    return read(table), gw.densities_from_arrays(maps, grid=32)


@ESTIMATORS
def test_independent_draws_give_one_within_monte_carlo_error(draws, estimator):
    table = pair_correlation(*draws, estimator=estimator, reach=20, width=0.5)
    errors = (table["pair_correlation"] - 1) / table["se"]
    assert len(table) == 40
    assert errors.abs().max() < 4.5
    assert np.sqrt((errors**2).mean()) > 0.5  # the errors are not just declared large
    assert table["se"].median() < {"ratio": 0.0075, "reweighted": 0.03}[estimator]


def test_the_reweighted_error_allows_for_rare_pairs_in_empty_places():
    """Half of the image gets one fixation in a thousand, so a sample has no pair there, and finds half the truth."""
    rng = np.random.default_rng(1)
    table = random_table(rng, subjects=40, images=1, fixations=30)
    table[["x", "y"]] = rng.random((len(table), 2)) * SIZE * [0.5, 1]
    maps = gw.densities_from_arrays({1: np.tile([1, 1, 1e-3, 1e-3], (4, 1))}, grid=4)
    [near] = pair_correlation(read(table), maps, estimator="reweighted", reach=1, width=1).itertuples()
    assert near.pair_correlation < 0.7
    # Each of the pairs adds a squared weight of 1 / (f · f′ · overlap²), and the empty half has nearly all of it.
    area, pairs = np.prod(SIZE), 40 * 29 * 28 / 2
    assert near.se == pytest.approx(np.sqrt(area / 2 / (2e-3) ** 2 / (np.pi * pairs)), rel=0.03)


@ESTIMATORS
def test_the_same_draws_cluster_against_a_map_that_does_not_explain_them(draws, estimator):
    flat = gw.densities_from_arrays(dict.fromkeys("12", UNIFORM["a"]), grid=8)
    assert pair_correlation(draws[0], flat, estimator=estimator)["pair_correlation"][:8].min() > 1.5


def test_one_pair_against_the_distances_in_a_rectangle():
    """Two uniform points in an a × b rectangle are within r with probability (πabr² − 4(a + b)r³/3 + r⁴/2) / a²b²."""
    a, b = SIZE
    within = np.diff([(np.pi * a * b * r**2 - 4 * (a + b) * r**3 / 3 + r**4 / 2) / (a * b) ** 2 for r in (5, 6)])
    data = trial([9, 10, 13.3, 40], [9, 10, 14.4, 10])  # neither the first nor the one off the image counts
    ratio, reweighted = (pair_correlation(data, UNIFORM, width=1, estimator=name) for name in ("ratio", "reweighted"))
    assert ratio["pairs"].tolist() == [0] * 5 + [1] + [0] * 4
    assert ratio["pair_correlation"][5] == pytest.approx(1 / within[0], rel=1e-3)
    assert reweighted["pair_correlation"][5] == pytest.approx((a * b) ** 2 / ((a - 3.3) * (b - 4.4) * np.pi * 11))


def test_groups_get_what_they_would_get_alone(draws):
    data, maps = draws[0].first(10), draws[1]
    data = replace(data, size=np.where((data.trials["image"] == "2").to_numpy()[:, None], (40, 30), data.size))
    grouped = pair_correlation(data, maps, "image")
    alone = pair_correlation(data.select(image="2"), maps)
    assert grouped[grouped["image"] == "2"].drop(columns="image").to_numpy() == pytest.approx(alone.to_numpy())


def test_lag_distance_on_a_line_counts_lost_fixations():
    index = np.array([1, 2, 4, 5])
    table = lag_distance(together(trial(2 * index, index=index), trial([0, 2], image="b")), most_lag=3)
    assert table[["lag", "mean", "count"]].to_numpy().tolist() == [[1, 2, 3], [2, 4, 1], [3, 6, 2]]


def test_groups_without_pairs_are_named():
    data = together(trial([1, 2, 3], task="long"), trial([1], task="short"))
    with pytest.raises(InputError, match=r"\(task short\)"):
        pair_correlation(data, UNIFORM, "task")
    with pytest.raises(InputError, match="no trials with two fixations"):
        lag_distance(data.select(task="short"))
