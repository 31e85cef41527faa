"""PLINK's .bed files."""

import gzip
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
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
    bim.write_text(bim.read_text().replace("A\tG", "C\tT"))
    with pytest.raises(ValueError, match="other alleles for them: v0, v1"):
        model.transform(topsvd.open_bed(tmp_path / "20.bed"))


def as_a_table(path, **options):
    pd.read_csv(path, sep="\t", header=None).to_csv(
        path, **({"sep": " ", "index": False} | options)
    )


def rewritten(change, encoding="utf-8"):
    return lambda path: path.write_bytes(change(path.read_text()).encode(encoding))


SAVINGS = {
    "spaces and CR LF": rewritten(lambda text: text.replace("\t", "  ").replace("\n", "\r\n")),
    "CR": rewritten(lambda text: text.replace("\n", "\r")),
    "UTF-16": rewritten(str, "utf-16"),
    "a mark and a blank line": rewritten(lambda text: text + "\n", "utf-8-sig"),
    "PLINK 2's heading": rewritten(lambda text: "#FID IID PAT MAT SEX PHENO1\n" + text),
    "R's heading": rewritten(lambda text: "V1 V2 V3 V4 V5 V6\n" + text),
    "floats": rewritten(lambda text: text.replace("\tA\t", ".0\tA\t")),
    "quotes": lambda path: as_a_table(path, header=False, quoting=1),
    "pandas's heading": as_a_table,
    "pandas's index": lambda path: as_a_table(path, sep="\t", index=True),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_text_files_read_alike_however_they_were_saved(bed, saving):
    clean = topsvd.open_bed(bed)
    model = topsvd.PCA(2, **HOW).fit(clean)
    for suffix in (".fam", ".bim"):
        SAVINGS[saving](bed.with_suffix(suffix))
    saved = topsvd.open_bed(bed)
    assert (saved.people, saved.variants) == (clean.people, clean.variants)
    assert_allclose(model.transform(saved), model.transform(clean))


@pytest.mark.parametrize(("lines", "word"), [(slice(1, None), "more"), ([0, *range(42)], "fewer")])
def test_a_fam_file_that_is_one_line_out_is_refused(tmp_path, lines, word):
    fam = write_bed(tmp_path / "x.bed", populations(42, 300)).with_suffix(".fam")
    fam.write_text("\n".join(np.array(fam.read_text().splitlines())[lines]))
    with pytest.raises(ValueError, match=f"has calls for {word}"):
        topsvd.open_bed(tmp_path / "x.bed")


@pytest.mark.parametrize(
    ("listed", "asked", "kept"),
    [
        (["1", "X", "chr2", "chrY", "XY", "chrM"], None, [0, 2]),
        (["22", "23", "24", "25", "26", "0"], None, [0, 5]),
        (["22", "23", "24", "25", "26", "29"], None, range(6)),
        (["1", "X", "chr2", "chrY", "XY", "chrM"], "all", range(6)),
        (["1", "23", "chr2", "chrY", "XY", "chrM"], [2, "chrX"], [1, 2]),
    ],
)
def test_which_chromosomes_are_read(tmp_path, listed, asked, kept):
    dosages, names = populations(30, 60), np.repeat(listed, 10)
    bim = write_bed(tmp_path / "x.bed", dosages).with_suffix(".bim")
    bim.write_text("".join(f"{name} v{j} 0 {j - 1} A G\n" for j, name in enumerate(names)))
    opened = pickle.loads(pickle.dumps(topsvd.open_bed(tmp_path / "x.bed", chromosomes=asked)))
    columns = [j for j in range(60) if j // 10 in kept and (j > 0 or asked == "all")]
    assert opened.variants == [f"v{j}" for j in columns]
    assert (f"{60 - len(columns)} left out" in repr(opened)) == (len(columns) < 60)
    result = topsvd.svd(opened, 2, center=True, **HOW)
    assert_contract(as_floats(dosages[:, columns]), result, True, "binomial")
    with pytest.raises(ValueError, match="no chromosome '7'"):
        topsvd.open_bed(tmp_path / "x.bed", chromosomes=[7])


def test_a_file_that_shrinks_is_an_error_before_a_call_and_harmless_in_one(bed):
    early, late = topsvd.open_bed(bed), topsvd.open_bed(bed)
    assert topsvd.svd(
        late, 2, method="krylov", progress=lambda _: os.truncate(bed, 3), **HOW
    ).converged
    with pytest.raises(ValueError, match="truncated"):
        topsvd.svd(early, 2, **HOW)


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

    def assert_agree(vectors, values):
        theirs = pd.read_csv(tmp_path / "x.eigenvec", sep="\t").to_numpy()[:, -5:]
        assert_allclose(np.abs((vectors * theirs).astype("f8").sum(axis=0)), 1, atol=1e-4)
        assert_allclose(values, np.loadtxt(tmp_path / "x.eigenval"), rtol=1e-4)

    raw = REAL_GENOTYPES.read_bytes()
    while raw.startswith(b"\x1f\x8b"):
        raw = gzip.decompress(raw)
    (tmp_path / "x.vcf").write_bytes(raw)
    plink(
        "--vcf",
        "x.vcf",
        "--maf",
        "0.01",
        "--set-all-var-ids",
        "@:#$r$a",
        "--new-id-max-allele-len",
        "999",
        "--make-bed",
        "--out",
        "x",
    )
    with (tmp_path / "x.bed").open("r+b") as file:
        people, variants = topsvd.open_bed(tmp_path / "x.bed").shape
        for variant in range(variants):
            file.seek(3 + variant * -(-people // 4) + variant % (people // 4))
            file.write(b"\x55")  # Four missing calls.
    plink("--bfile", "x", "--pca", "5", "meanimpute", "--out", "x")
    words = ["x", "-k", "5", "--scale", "binomial", "--missing", "mean", "--out", "."]
    subprocess.run([sys.executable, "-m", "topsvd", *words], cwd=tmp_path, check=True)
    ours, theirs = (pd.read_csv(tmp_path / f"{name}.eigenvec", sep="\t") for name in ("pca", "x"))
    assert list(ours.columns) == list(theirs.columns)
    assert ours.iloc[:, :-5].equals(theirs.iloc[:, :-5])
    assert_agree(ours.to_numpy()[:, -5:], np.loadtxt(tmp_path / "pca.eigenval"))

    whole = topsvd.open_bed(tmp_path / "x")
    (tmp_path / "people").write_text("".join(f"0 {name}\n" for name in whole.people[::2]))
    subset = ["--keep", "people", "--maf", "0.05", "--write-snplist"]
    plink("--bfile", "x", *subset, "--pca", "5", "meanimpute", "--out", "x")
    chosen = (tmp_path / "x.snplist").read_text().split()
    opened = topsvd.open_bed(tmp_path / "x", people=whole.people[::2], variants=chosen)
    U, s, _ = topsvd.svd(opened, 5, center=True, **HOW)
    assert_agree(U, s**2 / len(chosen))
