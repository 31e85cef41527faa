"""The shape of the package."""

import ast
import graphlib
import inspect
import re
from pathlib import Path

import pytest

import topsvd

ROOT = Path(topsvd.__file__).parent
FILES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                whole = f"{node.module}.{alias.name}"
                yield whole if whole in FILES or whole == "topsvd._core" else node.module


IMPORTS = {name: set(imported_by(path)) for name, path in FILES.items()}


def test_no_import_circle():
    assert set(graphlib.TopologicalSorter(IMPORTS).static_order()) >= FILES.keys()


def test_one_module_imports_the_extension():
    assert [name for name in IMPORTS if "topsvd._core" in IMPORTS[name]] == ["topsvd._native"]


def test_optional_packages_stay_unimported(run_python):
    code = """
        import sys, topsvd
        topsvd.svd([[1j]], 1), topsvd.eigh([[1.0]], 1), topsvd.compat.svds([[1.0]], 1)
        print({"sklearn", "pandas", "anndata", "torch", "narwhals", "dask"} & set(sys.modules))
    """
    assert run_python(code) == "set()"


@pytest.mark.parametrize("target", ["src", "bindings"])
def test_local_cpp_functions_have_names_of_their_own(target):
    """Sources compile in batches, where a namesake in another file could take over the calls."""
    functions = re.compile(r"^(?![\s/#}])[^=(\n]*?[\s&*](\w+)\(", re.MULTILINE)
    unnamed = re.compile(r"^namespace \{$.*?^\}  // namespace$", re.MULTILINE | re.DOTALL)
    folder = Path(__file__).parents[1] / "cpp" / target
    texts = {path: path.read_text() for path in folder.rglob("*.cpp")}
    names = {path: set(functions.findall(text)) for path, text in texts.items()}
    local = [
        (name, path)
        for path, text in texts.items()
        for name in functions.findall("\n".join(unnamed.findall(text)))
    ]
    assert local
    assert not [
        (name, path.name, other.name)
        for name, path in local
        for other in texts
        if other != path and name in names[other]
    ]


CPP = Path(__file__).parents[1] / "cpp" / "src"
LAYERS = [
    *("topsvd", "request.hpp", "support", "machine", "blas", "kernels", "linalg", "sources"),
    *("model", "accuracy", "eigen", "plan", "operator", "svd"),
]


def test_no_cpp_layer_includes_a_higher_one():
    upward = [
        (str(path.relative_to(CPP)), included)
        for path in CPP.glob("*/**/*.?pp")
        for included in re.findall(r'^#include "(\w[^"]*)"', path.read_text(), re.MULTILINE)
        if included.split("/")[0] not in LAYERS[: LAYERS.index(path.relative_to(CPP).parts[0]) + 1]
    ]
    assert not upward


def test_instruction_sets_are_asked_about_in_one_folder():
    asks = re.compile(r"__AVX|__x86_64__|__aarch64__|__ARM_|__builtin_cpu_supports")
    assert {path.parent.name for path in CPP.rglob("*.?pp") if asks.search(path.read_text())} == {
        "isa"
    }


@pytest.mark.parametrize("name", sorted(set(topsvd.__all__) - {"plot"}))
def test_the_source_of_a_public_name_can_be_shown(name):
    assert name in inspect.getsource(getattr(topsvd, name))
