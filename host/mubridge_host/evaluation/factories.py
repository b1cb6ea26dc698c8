"""Users' own models: finding a factory, calling it, and knowing when its code has changed."""

import ast
import inspect
import pickle
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial, reduce
from importlib import import_module, invalidate_caches
from pathlib import Path
from types import ModuleType
from typing import Any

from joblib import wrap_non_picklable_objects

from mubridge.errors import MubridgeError
from mubridge_host.evaluation.resume import digest, digest_files, package_sources

FactoryLike = str | Callable[..., Any]


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """A user's code may raise anything."""
    try:
        yield
    except MubridgeError:
        raise
    except (Exception, SystemExit) as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise MubridgeError(
            f"The factory {name} failed with {type(error).__name__}: {cause}. It must return a "
            "PyTorch module or a scikit-learn classifier for (windows, channels, samples)."
        ) from error


@dataclass(frozen=True)
class Factory:
    name: str
    source: FactoryLike  #: a callable, or `module:function` or `file.py:function`
    home: Path  #: the folder from which it imports the user's own code
    files: Collection[Path] = ()  #: that code
    code: str = ""  #: a hash of its source

    def load(self) -> Any:
        if not isinstance(self.source, str):
            return self.source
        place, _, function = self.source.rpartition(":")
        if self.files:
            _import_afresh(self.home, self.files)
        module = (
            _run(self.home / Path(place).name) if place.endswith(".py") else import_module(place)
        )
        return reduce(getattr, function.split("."), module)

    def build(self, **sizes: float) -> Any:
        function = self.load()
        parameters = inspect.signature(function).parameters
        takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
        given: dict[str, Any] = {k: v for k, v in sizes.items() if takes_any or k in parameters}
        # Some of braindecode's networks otherwise expect a longer window, whatever `n_times` is.
        if inspect.isclass(function) and "final_conv_length" in parameters:
            given["final_conv_length"] = "auto"
        return function(**given)


def find_factory(source: FactoryLike, name: str = "") -> Factory:
    name = name or (source if isinstance(source, str) else str(_innermost(source).__name__))
    home, files = _locate(source) if isinstance(source, str) else (Path(), set())
    try:
        factory = Factory(name, source, home, _with_imports(home, files))
        function = factory.load()
        if not callable(function):
            raise TypeError("it is not a function or a class")
        # The pickle holds what a lambda, a closure or a partial has captured.
        pickled = pickle.dumps(wrap_non_picklable_objects((source,), keep_wrapper=False))
        files = {*factory.files, *package_sources(_innermost(function).__module__ or "")}
    except Exception as error:
        raise MubridgeError(
            f"Cannot load the factory {name}: {type(error).__name__}: {error}. Check its name, and "
            "that what it imports is installed."
        ) from error
    return replace(factory, code=digest(pickled, digest_files(files)))


def _innermost(function: Any) -> Any:
    if isinstance(function, partial):
        return _innermost(function.func)
    return function if hasattr(function, "__name__") else type(function)


def _locate(source: str) -> tuple[Path, set[Path]]:
    place, _, function = source.rpartition(":")
    if not place or not function:
        raise MubridgeError(
            f"{source} names no factory. Write module:function or file.py:function."
        )
    if not place.endswith(".py"):  # as with `python -m`, a module may be in the current folder
        return Path.cwd(), _own_files(Path.cwd(), place)
    if not (file := Path(place).absolute()).is_file():
        raise MubridgeError(f"There is no file {place}. Correct --factory.")
    return file.parent, {file}


def _own_files(home: Path, module: str) -> set[Path]:
    top = home / module.partition(".")[0]
    found = [Path(f"{top}.py"), *top.rglob("*.py")] if top != home else []
    return {path for path in found if path.is_file()}


def _with_imports(home: Path, files: set[Path]) -> set[Path]:
    """The files, and whatever they import from `home`, however indirectly."""
    found, waiting = set(files), list(files)
    while waiting:
        for node in ast.walk(ast.parse(waiting.pop().read_bytes())):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            if isinstance(node, ast.ImportFrom) and node.module:
                names = [node.module]
            new = {path for name in names for path in _own_files(home, name)} - found
            found |= new
            waiting += new
    return found


def _import_afresh(home: Path, files: Collection[Path]) -> None:
    """A worker outlives the user's edits, and must not keep the old code."""
    names = set(map(str, files))
    for name, module in list(sys.modules.items()):
        if name != "__main__" and getattr(module, "__dict__", {}).get("__file__") in names:
            del sys.modules[name]
    if str(home) not in sys.path:
        sys.path.append(str(home))
    invalidate_caches()


def _run(file: Path) -> ModuleType:
    module = ModuleType(f"mubridge_factory_{file.stem}")
    module.__file__ = str(file)
    sys.modules[module.__name__] = module  # dataclasses and pickle look it up there
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    return module
