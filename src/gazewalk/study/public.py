"""What `gazewalk fetch` does: a public data set, and a study file that runs on it."""

from pathlib import Path

from gazewalk.data.delimited import to_csv
from gazewalk.data.public import osie
from gazewalk.data.public.downloads import download, registry
from gazewalk.errors import InputError, choices
from gazewalk.output.new_files import require_new, write_new
from gazewalk.progress import Progress

CITATIONS = {
    "potsdam": "Malem-Shinitski et al. (2020), arXiv:2004.04649. MIT licence.",
    "osie": "Xu, Jiang, Wang, Kankanhalli & Zhao (2014). Predicting human gaze beyond pixels. Journal of Vision. "
    "MIT licence.",
}
_STIMULI = "data/stimuli"
_STUDIES = {
    "potsdam": """\
[data]
fixations = "download/DATA/fixations/fixloc_{image}.dat"
position_unit = "deg"
duration_unit = "ms"
offset = [1.03586, 0.82869]  # from the published range.dat, as is the size

[image]
size_deg = [31.0757, 24.8606]
""",
    "osie": """\
# The fixation on which each trial started was not published, so the first one on record plays its part.
# Observers A1 to A15 saw images 1001 to 1300, and B1 to B15 the rest. Who is who across the two sets is unknown.
[data]
fixations = "fixations.csv"
position_unit = "px"
duration_unit = "ms"

[image]
size_px = [800, 600]
pixels_per_degree = 24  # approximate; every width in degrees scales with it
""",
}
_FIT = """
[fit]
models = ["density", "scenewalk2023"]
max_fixations = 20
seed = 1
"""


def fetch_study(name: str, folder: Path, *, stimuli: bool, mirror: str | None, progress: Progress) -> str:
    """Fill a folder with the data and `study.toml`. Returns the citation."""
    if name not in CITATIONS:
        raise InputError(f"There is no data set '{name}'. {choices(name, CITATIONS)}")
    wanted = {path: digest for path, digest in registry(name).items() if stimuli or not path.startswith(_STIMULI)}
    if stimuli and not any(path.startswith(_STIMULI) for path in wanted):
        raise InputError(f"The pictures of {name} were not published. Leave out --stimuli.")
    require_new(folder / "study.toml")
    download(name, wanted, folder / "download", mirror, progress)
    if name == "osie":
        table = osie.fixation_table(folder / "download/data/eye/fixations.mat")
        write_new(folder / "fixations.csv", to_csv(table).encode())
    pictures = f'folder = "download/{_STIMULI}"\n' * stimuli
    write_new(folder / "study.toml", f"# Cite: {CITATIONS[name]}\n{_STUDIES[name]}{pictures}{_FIT}".encode())
    return CITATIONS[name]
