"""The benchmark suite: `uv run python benchmarks/run.py [GROUP]...`, on a machine that is doing nothing else.

It needs the folder ../shared, with the baseline and the public data.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import features
import gpu
import kernel
import peers
from measuring import SHARED
from threadpoolctl import threadpool_limits


def script(name, *arguments):
    return lambda: subprocess.run([sys.executable, Path(__file__).with_name(name), *arguments], check=True)


GROUPS = {
    "kernel": kernel.scoring,
    "avx2": kernel.scoring_with_avx2,
    "gpu": gpu.scoring,
    "fits": kernel.paper_sized_fits,
    "python": features.in_python,
    "commands": features.by_command,
    "scale": features.at_scale,
    "reading": script("reading.py"),
    "statistics": script("statistics_speed.py", SHARED / "data/potsdam/study.toml"),
    "saliency": script("saliency.py", SHARED / "data"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", help=f"{', '.join(GROUPS)} or peers; all but gpu by default")
    parser.add_argument("--authors", metavar="CHECKOUT", help="of lschwetlick/SceneWalk_Model")
    parser.add_argument("--jax-port", metavar="CHECKOUT", help="of bethgelab/what-moves-the-eyes")
    options = parser.parse_args()
    groups = GROUPS | (
        {"peers": lambda: peers.compare(options.authors, options.jax_port)}
        if options.authors or options.jax_port
        else {}
    )
    if unknown := set(options.groups) - set(groups):
        parser.error(f"there is no group {unknown.pop()}; peers needs --authors or --jax-port")
    with threadpool_limits(1):
        for name in options.groups or [each for each in groups if each != "gpu"]:
            print(f"\n== {name}", flush=True)
            groups[name]()


if __name__ == "__main__":
    main()
