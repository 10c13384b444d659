"""What an editor, `help` and a notebook show; and the direction of imports."""

import ast
import graphlib
import inspect
from pathlib import Path

import pytest
from builders import toy_task

import lava_reject as lr

PACKAGE = Path(lr.__file__).parent
FUNCTIONS = [name for name in lr.__all__ if inspect.isfunction(getattr(lr, name))]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_public_function_documents_each_parameter_and_gives_an_example(name):
    function = getattr(lr, name)
    assert name in dir(lr)
    assert "Example:" in function.__doc__
    for parameter in inspect.signature(function).parameters.values():
        assert parameter.kind is not parameter.VAR_KEYWORD
        assert parameter.name in function.__doc__


def test_results_print_in_a_few_lines(tmp_path):
    network, data = toy_task(1000)
    recorded = lr.record(network, data, tmp_path / "l.h5")
    made = lr.calibrate(recorded.log, risk="10%")
    result = lr.evaluate(recorded.log, made.policy)
    shown = [
        *(recorded, made, made.policy, made.policy.decider(), result, result.decisions),
        lr.compare(recorded.log, scores="margin,fused"),
        lr.drift(recorded.log, made.policy),
        lr.chain(recorded.log, recorded.log, risk="10%", score="margin"),
        lr.check(network, "oheo-gulch"),
        lr.ProbeLog.open(recorded.log),
    ]
    for one in shown:
        assert len(repr(one)) < 600 and "array(" not in repr(one), type(one)
    assert "certificate_status='unchecked'" in repr(result)


def test_no_module_imports_itself_through_others():
    """Imports inside functions and for type checking count too."""
    files = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in PACKAGE.rglob("*.py")
    }

    def imported(path):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                inner = (f"{node.module}.{alias.name}" for alias in node.names)
                yield from (name if name in files else node.module for name in inner)

    graph = {name: set(imported(path)) & set(files) for name, path in files.items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(files)
