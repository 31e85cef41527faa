"""PLINK's .bed files."""

import gzip
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import topsvd
from contract import METHODS, assert_contract, standardize
from plink import populations, write_bed

HOW = {"scale": "binomial", "missing": "mean"}
REAL_GENOTYPES = Path("/usr/share/doc/shapeit4/examples/test/unphased.vcf.gz")


def as_floats(dosages):
    return np.where(dosages < 0, np.nan, dosages).astype("f4")


@pytest.fixture
def bed(tmp_path):
    return write_bed(tmp_path / "x.bed", populations(41, 90))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(101, 700), (703, 90), (1, 5), (6, 1)])
def test_contract(tmp_path, shape, method):
    dosages = populations(*shape)
    opened = topsvd.open_bed(write_bed(tmp_path / "x.bed", dosages))
    result = topsvd.svd(opened, min(3, *shape), method=method, center=True, **HOW)
    assert_contract(as_floats(dosages), result, True, "binomial")


def test_new_people_take_the_fitted_frequencies(tmp_path):
    dosages = populations(90, 400)
    old, new = (
        topsvd.open_bed(write_bed(tmp_path / f"{len(part)}.bed", part))
        for part in (dosages[:70], dosages[70:])
    )
    topsvd.PCA(3, **HOW).fit(old).save(tmp_path / "model")
    model = topsvd.load(tmp_path / "model")
    expected = standardize(as_floats(dosages[70:]), model.mean_, model.scale_) @ model.components_.T
    assert_allclose(model.transform(new), expected, atol=1e-4)
    bim = tmp_path / "20.bim"
    bim.write_text(bim.read_text().replace("A\tG", "G\tA", 1))
    with pytest.raises(ValueError, match="variants or alleles"):
        model.transform(topsvd.open_bed(tmp_path / "20.bed"))


def test_spaces_and_carriage_returns_read_alike(bed, tmp_path):
    other = write_bed(tmp_path / "y.bed", populations(41, 90), "  ", "\r\n")
    model = topsvd.PCA(2, **HOW).fit(topsvd.open_bed(bed))
    assert_allclose(*(model.transform(topsvd.open_bed(path)) for path in (bed, other)))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda raw: raw[:-1], "truncated"),
        (lambda raw: raw + b"\0", "too long"),
        (lambda raw: b"PK" + raw[2:], "magic number"),
        (lambda raw: raw[:2] + b"\0" + raw[3:], "sample-major"),
        (lambda raw: b"", "magic number"),
    ],
)
def test_a_damaged_file_is_named(bed, damage, message):
    bed.write_bytes(damage(bed.read_bytes()))
    with pytest.raises(ValueError, match=f"x.bed.*{message}"):
        topsvd.open_bed(bed)


@pytest.mark.parametrize("suffix", [".bim", ".fam"])
def test_a_missing_companion_is_named(bed, suffix):
    bed.with_suffix(suffix).unlink()
    with pytest.raises(FileNotFoundError, match=f"x{suffix} is missing"):
        topsvd.open_bed(bed)


def test_missing_calls_are_refused_unless_asked_for(bed):
    with pytest.raises(ValueError, match="missing='mean'"):
        topsvd.svd(topsvd.open_bed(bed), 2)


@pytest.mark.skipif(
    not (shutil.which("plink2") and REAL_GENOTYPES.exists()),
    reason="needs Debian's plink2 and shapeit4-example",
)
def test_real_genotypes_agree_with_plink2(tmp_path):
    def plink(*arguments):
        subprocess.run(["plink2", *arguments], cwd=tmp_path, check=True, capture_output=True)

    raw = REAL_GENOTYPES.read_bytes()
    while raw.startswith(b"\x1f\x8b"):
        raw = gzip.decompress(raw)
    (tmp_path / "x.vcf").write_bytes(raw)
    plink("--vcf", "x.vcf", "--maf", "0.01", "--make-bed", "--out", "x")
    with (tmp_path / "x.bed").open("r+b") as file:
        people, variants = topsvd.open_bed(tmp_path / "x.bed").shape
        for variant in range(variants):
            file.seek(3 + variant * -(-people // 4) + variant % (people // 4))
            file.write(b"\x55")  # Four missing calls.
    plink("--bfile", "x", "--pca", "5", "meanimpute", "--out", "x")
    opened = topsvd.open_bed(tmp_path / "x.bed")
    U, s, _ = topsvd.svd(opened, 5, center=True, **HOW)
    assert_allclose(s**2 / opened.shape[1], np.loadtxt(tmp_path / "x.eigenval"), rtol=1e-4)
    theirs = np.loadtxt(tmp_path / "x.eigenvec", usecols=range(2, 7))
    assert_allclose(np.abs((U * theirs).sum(axis=0)), 1, atol=1e-4)
