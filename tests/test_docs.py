"""The examples in the docs and the docstrings run, and print what they show."""

import doctest
import re
import subprocess
import sys
from importlib.util import find_spec
from operator import attrgetter
from pathlib import Path

import pytest

import topsvd

ROOT = Path(__file__).parents[1]
SHELL_EXAMPLE = re.compile(r"^python (-m topsvd .*)", re.MULTILINE)
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
    if ">>>" in page.read_text() or SHELL_EXAMPLE.search(page.read_text())
]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_page(page, tmp_path):
    """Each page has a new interpreter in an empty folder, which sees only installed packages."""
    text = page.read_text()
    for optional in re.findall(r">>> import (scanpy|skl2onnx|torch)", text):
        if find_spec(optional) is None:
            pytest.skip(f"needs {optional}")
    commands = [["-m", "doctest", "-o", "ELLIPSIS", "-o", "NORMALIZE_WHITESPACE", page]]
    for words in commands + [line.split() for line in SHELL_EXAMPLE.findall(text)]:
        command = [sys.executable, "-I", "-W", "error::RuntimeWarning", *words]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(
    "name",
    [
        "svd",
        "eigh",
        "varimax",
        "PCA",
        "TruncatedSVD",
        "IncrementalPCA",
        "patch",
        "compat.eigsh",
        "compat.svds",
        "compat.randomized_svd",
    ],
)
def test_docstring(name):
    text = attrgetter(name)(topsvd).__doc__
    examples = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=FLAGS).run(examples)
    assert attempted > failed == 0
