"""Real data, fetched on first use. None of it is kept in the repository.

Fashion-MNIST is by Zalando Research (MIT), GPT-2 by OpenAI (MIT), and GCIDE is the GNU
Collaborative International Dictionary of English (GPL-2+). The first and last come from Debian.
"""

import gzip
import re
import subprocess
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
import safetensors
from sklearn.feature_extraction.text import TfidfVectorizer

STORE = Path.home() / ".cache" / "topsvd-benchmarks"


def packaged_file(package: str, name: str) -> bytes:
    """The contents of a gzipped file in a Debian package."""
    folder = STORE / package
    if not any(folder.rglob(name)):
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(
            f"apt-get download {package} && dpkg -x *.deb .", shell=True, cwd=folder, check=True
        )
    return gzip.decompress(next(folder.rglob(name)).read_bytes())


def fashion_mnist(dtype: str) -> Any:
    """70,000 pictures of 28 x 28 pixels, one in each row."""
    header_bytes = 16
    files = ["train-images-idx3-ubyte.gz", "t10k-images-idx3-ubyte.gz"]
    raw = b"".join(packaged_file("dataset-fashion-mnist", name)[header_bytes:] for name in files)
    return np.frombuffer(raw, np.uint8).reshape(70_000, 784).astype(dtype)


def gpt2(names: list[str]) -> Any:
    """Weight matrices, one above the other."""
    path = huggingface_hub.hf_hub_download("openai-community/gpt2", "model.safetensors")
    with safetensors.safe_open(path, framework="numpy") as weights:
        return np.concatenate(list(map(weights.get_tensor, names)))


def definitions() -> Any:
    """A TF-IDF row for each entry of a dictionary. An entry starts at an unindented line."""
    book = packaged_file("dict-gcide", "gcide.dict.dz").decode(errors="ignore")
    return TfidfVectorizer(min_df=2).fit_transform(re.split(r"\n\n(?=\S)", book))
