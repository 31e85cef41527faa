"""Subsets and lists of PLINK files, and the projection of other cohorts."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import topsvd
from plink import populations, write_bed
from topsvd._inputs import bed as bed_module
from topsvd._inputs import open_matrix
from topsvd._rows import dense_rows

HOW = {"scale": "binomial", "missing": "mean"}
CALLS = populations(83, 200)
DOSAGES = np.where(CALLS < 0, np.nan, CALLS).astype("f4")


def listed(places=range(200), chromosome=1, name="v{}", alleles="AG"):
    return [[chromosome, name.format(j), 0, j + 1, *alleles] for j in places]


def dosages_of(opened):
    return dense_rows(open_matrix(opened).block, 0, opened.shape[0])


@pytest.fixture
def model(tmp_path):
    return topsvd.PCA(3, **HOW).fit(topsvd.open_bed(write_bed(tmp_path / "fit.bed", CALLS)))


@pytest.mark.parametrize("share", [0.1, 0.5, 0.95, 1])
def test_people_and_variants_of_two_files(tmp_path, rng, monkeypatch, share):
    monkeypatch.setattr(bed_module, "_BYTES_PER_READ", 300)
    write_bed(tmp_path / "chr.1.bed", CALLS[:, :70])
    write_bed(tmp_path / "chr.2.bed", CALLS[:, 70:], listed=listed(range(70, 200), 2))
    paths = [tmp_path / "chr.1", tmp_path / "chr.2.bim"]
    people, variants = rng.random(83) < share, rng.random(200) < share
    by_mask = topsvd.open_bed(paths, people=people, variants=variants)
    pairs = list(zip(by_mask.families, by_mask.people, strict=True))
    for opened in (
        pickle.loads(pickle.dumps(by_mask)),
        topsvd.open_bed(paths, people=by_mask.people[::-1], variants=set(by_mask.variants)),
        topsvd.open_bed(paths, people=pairs, variants=variants),
    ):
        assert_array_equal(dosages_of(opened), DOSAGES[people][:, variants])
    assert by_mask.people == [f"p{i}" for i in np.flatnonzero(people)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"people": ["p1", "nobody"]}, "lacks 1 of the people.*nobody"),
        ({"variants": [True] * 199}, "each of the 200"),
        ({"variants": [1, 2]}, "mask or identifiers"),
        ({"people": []}, "empty"),
    ],
)
def test_a_bad_choice_is_named(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        topsvd.open_bed(write_bed(tmp_path / "x.bed", CALLS), **options)


def test_files_must_share_their_people(tmp_path):
    paths = [write_bed(tmp_path / "a.bed", CALLS), write_bed(tmp_path / "b.bed", CALLS[:80])]
    with pytest.raises(ValueError, match=r"b\.fam and a\.fam differ from person 81"):
        topsvd.open_bed(paths)
    with pytest.raises(ValueError, match="listed twice"):
        topsvd.open_bed([paths[0], tmp_path / "a"])


@pytest.mark.parametrize("name", ["v{}", "."])
@pytest.mark.parametrize("carry", ["file", "pickle"])
def test_variants_are_matched_in_any_order_and_allele(tmp_path, model, rng, name, carry):
    model.save(tmp_path / "model")
    model = (
        topsvd.load(tmp_path / "model") if carry == "file" else pickle.loads(pickle.dumps(model))
    )
    order, swapped = rng.permutation(210), rng.random(210) < 0.3
    calls = np.c_[CALLS, CALLS[:, :10]][:, order]
    calls = np.where(swapped & (calls >= 0), 2 - calls, calls)
    lines = [
        listed([j], "chr1", name, "ga" if s else "AG")[0]
        for j, s in zip(order, swapped, strict=True)
    ]
    opened = topsvd.open_bed(write_bed(tmp_path / "new.bed", calls, listed=lines))
    assert_allclose(model.transform(opened), model.transform(DOSAGES), atol=1e-4)
    assert_allclose(model.reconstruction_error(opened), model.reconstruction_error(DOSAGES), 1e-4)


def test_one_person_whose_file_lacks_the_alleles_that_they_lack(tmp_path, model):
    person = DOSAGES[:1]
    alleles = {0: "0G", 2: "0A"}  # PLINK counts the allele that is not there.
    lines = [listed([j], alleles=alleles.get(x, "AG"))[0] for j, x in enumerate(person[0].tolist())]
    calls = np.where(person == 2, 0, CALLS[:1])
    opened = topsvd.open_bed(write_bed(tmp_path / "new.bed", calls, listed=lines))
    assert_allclose(model.transform(opened), model.transform(person), atol=1e-4)


def test_variants_that_share_a_name_go_by_their_alleles(tmp_path):
    lines = [[1, f"v{j // 2}", 0, j // 2, "AC"[j % 2], "G"] for j in range(200)]
    model = topsvd.PCA(3, **HOW).fit(
        topsvd.open_bed(write_bed(tmp_path / "a.bed", CALLS, listed=lines))
    )
    opened = topsvd.open_bed(write_bed(tmp_path / "b.bed", CALLS[:, ::-1], listed=lines[::-1]))
    assert_allclose(model.transform(opened), model.transform(DOSAGES), atol=1e-4)


def test_a_few_variants_may_be_absent(tmp_path, model):
    lines = listed([9], alleles="CT") + listed(range(10, 200))
    opened = topsvd.open_bed(write_bed(tmp_path / "new.bed", CALLS[:, 9:], listed=lines))
    with pytest.warns(UserWarning, match="lacks 10 of the 200 .* v0, v1"):
        scores = model.transform(opened)
    assert_allclose(
        scores, model.transform(np.where(np.arange(200) < 10, np.nan, DOSAGES)), atol=1e-4
    )
    with pytest.raises(ValueError, match=r"lacks 11 .* v0"):
        model.transform(topsvd.open_bed(tmp_path / "new", variants=np.arange(191) != 5))
    with pytest.raises(ValueError, match="missing="):
        model.set_params(missing=None).transform(opened)


def test_names_are_shown(model):
    assert f"v{np.abs(model.components_[0]).argmax()} " in model.summary()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("version", [2, 3])
def test_saved_models_still_project(tmp_path, version):
    calls = (np.arange(12 * 30).reshape(12, 30) ** 2 // 7 % 3).astype("i1")
    model = topsvd.load(Path(__file__).parent / f"fixtures/genotypes-v{version}.npz")
    opened = topsvd.open_bed(write_bed(tmp_path / "a.bed", calls))
    expected = topsvd.PCA(2, **HOW).fit_transform(opened)
    assert_allclose(model.transform(opened), expected, atol=1e-4)
    lines = listed(range(29, -1, -1))
    reversed_file = topsvd.open_bed(write_bed(tmp_path / "b.bed", calls[:, ::-1], listed=lines))
    if version == 2:
        with pytest.raises(ValueError, match="too old to match"):
            model.transform(reversed_file)
    else:
        assert_allclose(model.transform(reversed_file), expected, atol=1e-4)
