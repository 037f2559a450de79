"""Running a user's Python file, together with the modules that lie beside it.

They are read afresh each time and kept out of `sys.modules`. So an edit always counts, two studies may each have a
`helper.py`, and cloudpickle sends them to a worker whole.
"""

import importlib
import linecache
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

from gazewalk.data.delimited import read_text
from gazewalk.errors import InputError

_PRIVATE_NAME = "gazewalk_user_file"


def _compiled(path: Path, texts: list[str]) -> CodeType:
    """Never from Python's cached bytecode, which misses an edit of equal length within the same second."""
    text, status = read_text(path), path.stat()
    texts.append(text)
    linecache.cache[str(path)] = (status.st_size, status.st_mtime, text.splitlines(keepends=True), str(path))
    return compile(text, path, "exec", dont_inherit=True)


def _is_own_module(path: Path) -> bool:
    if path.stem in (*sys.stdlib_module_names, "gazewalk") or not path.stem.isidentifier():
        return False
    if path.suffix == ".py" or any(path.glob("__init__.py")):
        return True
    # As in Python itself, a folder without __init__.py gives way to an installed package.
    return any(path.glob("*.py")) and not getattr(PathFinder.find_spec(path.name), "origin", None)


class _Finder:
    def __init__(self, folder: Path, texts: list[str]) -> None:
        self._folder, self._texts = folder, texts
        self._names = {path.stem for path in folder.iterdir() if _is_own_module(path)}

    def owns(self, module: str) -> bool:
        return module.partition(".")[0] in self._names

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path or [str(self._folder)]) if self.owns(name) else None
        if spec and isinstance(loader := spec.loader, SourceFileLoader):
            loader.get_code = lambda fullname: _compiled(Path(loader.path), self._texts)  # type: ignore[method-assign]
        return spec


@contextmanager
def _importing_from(folder: Path, texts: list[str]) -> Iterator[None]:
    importlib.invalidate_caches()
    finder = _Finder(folder, texts)
    earlier = {name: sys.modules.pop(name) for name in list(sys.modules) if finder.owns(name)}
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        for name in list(filter(finder.owns, sys.modules)):
            sys.modules.pop(name).__name__ = f"{_PRIVATE_NAME}_{name}"
        sys.modules.update(earlier)


def run_file(path: Path) -> tuple[dict[str, Any], list[str]]:
    """The names that the file defines, and the text of it and of each module that it imported from its folder."""
    texts: list[str] = []
    names: dict[str, Any] = {"__name__": _PRIVATE_NAME, "__file__": str(path)}
    try:
        with _importing_from(path.absolute().parent, texts):
            exec(_compiled(path, texts), names)
    except Exception as error:
        raise InputError(f"{path} failed when it was run. {type(error).__name__}: {error}") from None
    return names, texts
