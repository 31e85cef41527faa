"""Reports each pass to a bar or to the user's function."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from topsvd._request import flag


class Progress(NamedTuple):
    passes: int
    bytes_read: int
    residual: float
    """The largest residual relative to its singular value; infinite until one is known."""


@contextmanager
def reporter(progress: Any) -> Iterator[Callable[[int, int, float], object] | None]:
    if callable(progress):
        yield lambda *record: progress(Progress(*record))
        return
    if progress is None or not flag("progress", progress):
        yield None
        return
    from tqdm import tqdm

    with tqdm(desc="topsvd", bar_format="{desc}: {n} passes{postfix} [{elapsed}]") as bar:

        def draw(passes: int, bytes_read: int, residual: float) -> None:
            known = f"{residual:.1e}" if math.isfinite(residual) else "unknown"
            bar.set_postfix_str(
                f"{tqdm.format_sizeof(bytes_read, 'B')} read, residual {known}", False
            )
            bar.update(passes - bar.n)

        yield draw
