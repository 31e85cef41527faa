"""The examples in the docs and the docstrings run, and print what they show."""

import doctest
import re
from operator import attrgetter
from pathlib import Path

import pytest

import topsvd

ROOT = Path(__file__).parents[1]
PAGES = [
    page for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")) if ">>>" in page.read_text()
]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text().replace("```", "")
    for optional in re.findall(r">>> import (scanpy|torch)", text):
        pytest.importorskip(optional)
    examples = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    assert doctest.DocTestRunner(optionflags=FLAGS).run(examples).failed == 0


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
