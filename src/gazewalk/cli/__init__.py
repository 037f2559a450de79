"""The `gazewalk` command: arguments and messages only. Commands import late, so that `--help` is quick."""

import sys

from gazewalk.cli import data, fitting, models, pictures, questions, statistics  # noqa: F401 (each adds its commands)
from gazewalk.cli.app import app
from gazewalk.cli.console import say
from gazewalk.errors import InputError


def main() -> None:
    try:
        app()
    except InputError as error:
        say(f"Error: {error}", warning=True)
        sys.exit(2)
    except OSError as error:
        say(f"Error: {error}. Mend the cause and run the same command again; any finished fits are kept.", warning=True)
        sys.exit(1)
