import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from builders import gazewalk, invoke, printed_table, random_table, read, write_study

import gazewalk as gw
from gazewalk.models.catalogue import MODELS
from gazewalk.study import demo

TABLE = random_table(np.random.default_rng(0), subjects=["007", "7", "Zoë"], task=["a", "b"])


def printed(*arguments):
    return invoke(*arguments).stdout


def test_score_prints_what_python_returns(tmp_path):
    path = write_study(tmp_path, TABLE, "[fit]\nmax_fixations = 5")
    table = printed_table("score", path, "--model", "scenewalk2023", "--set", "sigma_a=5")
    study = gw.load_study(path)
    pd.testing.assert_frame_equal(
        table, gw.model("scenewalk2023").score(study.data, study.densities(), {"sigma_a": 5}), check_dtype=False
    )
    assert " ".join(table) == "subject task image trial index spatial_bits temporal_bits"
    assert table["temporal_bits"].notna().sum() == 24 * 4


def test_simulate_prints_a_table_that_reads_back(tmp_path):
    path = write_study(tmp_path, TABLE)
    first, again, other = (printed("simulate", path, "--model", "scenewalk2023", "--seed", seed) for seed in (1, 1, 2))
    assert first == again != other
    (tmp_path / "simulated.csv").write_text(first, encoding="utf-8")
    study = gw.load_study(path)
    pd.testing.assert_frame_equal(
        read(tmp_path / "simulated.csv").table,
        gw.model("scenewalk2023").simulate(study.data, study.densities(), seed=1).table,
    )


def test_models_lists_every_model_and_one_models_parameters():
    assert [line.split(":")[0] for line in printed("models").splitlines() if not line.startswith(" ")] == list(MODELS)
    assert "0.1 × omega_a" in printed("models", "scenewalk2023")


@pytest.mark.parametrize(
    ("setting", "message"),
    [("sigma=3", "no parameter 'sigma'"), ("sigma_a=-1", "must be above 0"), ("sigma_a", "PARAMETER=NUMBER")],
)
def test_bad_input_gets_one_message_and_no_results(tmp_path, setting, message):
    result = gazewalk("score", write_study(tmp_path, TABLE), "--model", "scenewalk2023", "--set", setting)
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)
    assert message in result.stderr


def test_help_loads_no_numerical_library():
    check = "import sys, gazewalk.cli; assert not {'numpy', 'pandas', 'numba', 'pydantic'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_every_public_name_loads():
    assert all(getattr(gw, name) for name in gw.__all__)


def test_the_demo_recovers_its_parameters_and_a_second_start_compiles_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "SMALL", replace(demo.SMALL, more_settings="[fit]\ngrid = 32"))  # a tenth of the time
    result = invoke("demo", "--out", tmp_path)
    assert "All 10 fits converged" in result.stdout
    recovery = pd.read_csv(tmp_path / "tables/recovery.csv").set_index("parameter")
    assert recovery["coverage_90"].mean() > 0.8
    assert recovery.loc["gamma", "rmse"] < 0.15

    monkeypatch.setenv("NUMBA_DEBUG_CACHE", "1")
    again = gazewalk("score", tmp_path / "study/study.toml", "--model", "scenewalk2023").stdout
    assert "data loaded from" in again
    assert "data saved to" not in again


def test_the_kernel_loads_where_nothing_can_be_cached():
    nowhere = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator", "NUMBA_CACHE_DIR": ""}
    code = "from gazewalk.models.kernel import caching, walk; assert not caching.can_cache()"
    subprocess.run([sys.executable, "-c", code], env=os.environ | nowhere, check=True)
