"""The manual's examples, run as they are printed."""

import json
import pkgutil
import re
import shlex
import tomllib
from pathlib import Path

import pytest
from typer.testing import CliRunner

import gazewalk as gw
from gazewalk.cli import app
from gazewalk.studyfile.settings import StudySettings

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\b.*?\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


@pytest.fixture(scope="module")
def notebook(tmp_path_factory):
    """The folder in which the notebook has run, and its variables."""
    folder, names = tmp_path_factory.mktemp("manual"), {}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for cell in json.loads((DOCS / "tutorial.ipynb").read_text("utf-8"))["cells"]:
            if cell["cell_type"] == "code":
                exec("".join(cell["source"]), names)
    return folder, names


def test_the_notebook(notebook):
    folder, names = notebook
    assert (folder / "results/report.html").exists()
    assert "<td>sigma_a</td>" in names["posterior"]._repr_html_()


def test_the_tutorial(notebook, monkeypatch):
    monkeypatch.chdir(notebook[0])
    Path("study.toml").unlink()
    for line in "".join(blocks("tutorial.md", "console")).splitlines():
        result = CliRunner().invoke(app, shlex.split(line)[1:], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        if "init" in line:
            assert "TODO" in Path("study.toml").read_text("utf-8")
            Path("study.toml").write_text(blocks("tutorial.md", "toml")[0], "utf-8")
    assert Path("results/markov/report.html").exists()


def test_the_results_page(notebook, monkeypatch):
    monkeypatch.chdir(notebook[0])
    names = {}
    exec(blocks("results.md", "python")[0], names)
    assert set(names["paths"].trials["subject"]) == {"1"}


def test_the_api_page(notebook, monkeypatch):
    monkeypatch.chdir(notebook[0])
    names = {}
    exec(blocks("python.md", "python")[0], names)
    assert names["next_fixation"].shape == (12, 128, 128)


def test_emcee_agrees_with_our_sampler_and_arviz_takes_the_fits(notebook, monkeypatch):
    monkeypatch.chdir(notebook[0])
    names = {}
    exec("".join(blocks("fitting.md", "python")[:2]), names)
    ours = gw.fit(names["model"], names["data"], names["maps"], seed=1).draws
    theirs = names["sampler"].get_chain(discard=100, flat=True)
    assert (abs(theirs.mean(axis=0) - ours.mean()) < 0.35 * ours.std()).all()


def test_the_mechanisms_page(notebook, monkeypatch):
    monkeypatch.chdir(notebook[0])
    monkeypatch.syspath_prepend(notebook[0])
    own_file, in_python, with_a_map = blocks("mechanisms.md", "python")
    assert len(own_file.splitlines()) < 30
    Path("mine.py").write_text(own_file, "utf-8")
    Path("own.toml").write_text(blocks("tutorial.md", "toml")[0] + blocks("mechanisms.md", "toml")[0], "utf-8")
    names, study = {}, gw.load_study("own.toml")
    exec(in_python, names)
    assert study.model("mine").priors == names["model"].priors
    assert study.model("mine").score(study.data, study.densities(), {"left": 1})["temporal_bits"].count() == 180
    exec(with_a_map, names)
    reads = names["seeks_meaning"].compiled(is_timer=False).reads
    assert (list(reads.columns), list(reads.maps)) == (["contrast"], ["meaning"])


def test_the_outside_model_of_the_manual(notebook, monkeypatch):
    monkeypatch.chdir(notebook[0])
    Path("theirs.py").write_text(blocks("comparing.md", "python")[0], "utf-8")
    Path("theirs.toml").write_text(blocks("tutorial.md", "toml")[0] + blocks("comparing.md", "toml")[0], "utf-8")
    study = gw.load_study("theirs.toml")
    scores = study.model("theirs").score(study.data, study.densities(), metrics=["auc"])
    assert gw.mean_metrics(scores)["mean"].item() > 0.6


def test_the_study_files_example_is_valid():
    assert (
        StudySettings.checked(tomllib.loads(blocks("study-file.md", "toml")[0]), "the manual").fit.max_fixations == 20
    )


def test_the_slurm_recipe_makes_a_job_script():
    jobqueue = pytest.importorskip("dask_jobqueue.slurm")
    arguments = re.search(r"SLURMCluster(\(.*\)) as", blocks("fitting.md", "python")[-1])[1]
    assert "--cpus-per-task=8" in jobqueue.SLURMJob("tcp://127.0.0.1:8786", **eval(f"dict{arguments}")).job_script()


def test_every_command_and_function_that_the_manual_names_exists():
    text = "".join(page.read_text("utf-8") for page in [*DOCS.glob("*.md"), DOCS.parent / "README.md"])
    commands = {command.name or command.callback.__name__ for command in app.registered_commands}
    assert set(re.findall(r"(?:^|`|run )gazewalk ([a-z]+) ?(?:`|$|[A-Z-]|\S+[./])", text, re.MULTILINE)) == commands
    assert set(re.findall(r"\bgw\.(\w+)", text)) <= set(gw.__all__)


def test_every_import_that_the_manual_shows_works():
    text = "".join(page.read_text("utf-8") for page in DOCS.glob("*.md"))
    imports, paths = re.findall(r"^from gazewalk.*", text, re.MULTILINE), re.findall(r"`(gazewalk(?:\.\w+)+)", text)
    assert "gazewalk.study.animation" in paths
    exec("\n".join(imports), {})
    assert all(map(pkgutil.resolve_name, paths))
