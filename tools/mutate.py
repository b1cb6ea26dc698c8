"""Removes the firmware's guards one at a time, and lists each removal that no test notices.

.venv/bin/python tools/mutate.py [supervisor actuators.hand ...]

A guard is any condition, any operand of `and` or `or`, either bound of `min` or `max`, and any
call or change of state outside a constructor.
"""

import ast
import copy
import importlib
import multiprocessing
import os
import signal
import sys
from collections.abc import Iterator
from typing import NamedTuple

import pytest

from install_programs import ROOT

MODULES = ["supervisor", "panel", "channel", "controller"]
MODULES += [f"actuators.{name}" for name in ("ramp", "run_limit", "sensors", "motors", "hand")]
MODULES += [f"actuators.{name}" for name in ("hands", "chair", "chair_outputs")]
_TESTS = ROOT / "tests" / "firmware"
_FIRST_TRY = {"channel": "protocol", "controller": "protocol", "actuators.chair": "chair"}
# After this a mutant has hung, which its tests would notice too. By the wall clock, a survivor on
# a busy machine would pass for hung.
_PROCESSOR_SECONDS = 30


class Mutant(NamedTuple):
    module: str
    label: str
    source: str


def _replacements(node: ast.AST) -> Iterator[ast.AST]:
    match node:
        case ast.If() | ast.IfExp():
            for constant in (True, False):
                changed = copy.copy(node)
                changed.test = ast.Constant(constant)
                yield changed
        case ast.BoolOp(op, values):
            for index in range(len(values)):
                yield ast.BoolOp(op, values[:index] + values[index + 1 :])
        case ast.Call(ast.Name("min" | "max"), [_, _] as bounds):
            yield from bounds
        case ast.Expr(ast.Call()) | ast.AugAssign():
            yield ast.Pass()
        case ast.Assign([ast.Attribute() | ast.Tuple() | ast.Subscript(), *_]):
            yield ast.Pass()


class _Swap(ast.NodeTransformer):
    def __init__(self, old: ast.AST, new: ast.AST) -> None:
        self._place, self._new = ast.dump(old, include_attributes=True), new
        self._type = type(old)

    def visit(self, node: ast.AST) -> ast.AST:
        if type(node) is self._type and ast.dump(node, include_attributes=True) == self._place:
            return self._new
        return self.generic_visit(node)


def _first_line(node: ast.AST) -> str:
    return ast.unparse(node).splitlines()[0]


def mutants(module: str) -> Iterator[Mutant]:
    text = (ROOT / "firmware/mubridge_firmware" / f"{module.replace('.', '/')}.py").read_text()
    for function in ast.walk(ast.parse(text)):
        if isinstance(function, ast.FunctionDef) and function.name != "__init__":
            for node in ast.walk(function):
                for new in _replacements(node):
                    line = getattr(node, "lineno", 0)
                    label = f"{module}:{line}: {_first_line(node)}  ->  {_first_line(new)}"
                    yield Mutant(
                        module, label, ast.unparse(_Swap(node, new).visit(ast.parse(text)))
                    )


def survives(mutant: Mutant) -> bool:
    """In a child process, which has imported none of the firmware."""
    child = os.fork()
    if child:
        return os.waitpid(child, 0)[1] == 0
    try:
        signal.setitimer(signal.ITIMER_PROF, _PROCESSOR_SECONDS)
        sys.stdout = sys.stderr = open(os.devnull, "w")  # noqa: SIM115 - until the exit
        exec(mutant.source, vars(importlib.import_module(f"mubridge_firmware.{mutant.module}")))
        likeliest = _FIRST_TRY.get(mutant.module, "hands" if "." in mutant.module else "supervisor")
        paths = sorted(_TESTS.glob("test_*.py"), key=lambda path: path.stem != f"test_{likeliest}")
        options = ["-x", "-s", "--tb=no", "--disable-plugin-autoload", "-p", "no:cacheprovider"]
        for path in paths:
            if pytest.main([*options, f"--confcutdir={_TESTS}", str(path)]):
                os._exit(1)
        os._exit(0)
    finally:
        os._exit(1)


def survivors(modules: list[str]) -> tuple[int, list[str]]:
    """(how many mutants there were, those that passed every test)."""
    if not survives(Mutant("protocol", "", "")):
        raise SystemExit("The tests fail without any mutation.")
    everyone = [mutant for module in modules for mutant in mutants(module)]
    with multiprocessing.get_context("fork").Pool() as pool:
        alive = pool.map(survives, everyone, chunksize=1)
    return len(everyone), [m.label for m, lives in zip(everyone, alive, strict=True) if lives]


if __name__ == "__main__":
    count, missed = survivors(sys.argv[1:] or MODULES)
    print(*missed, f"{count - len(missed)} of {count} removals failed a test.", sep="\n")
    sys.exit(bool(missed))
