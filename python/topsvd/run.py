"""Runs a program as `python` would, with `topsvd.patch()` in force.

python -m topsvd.run SCRIPT [ARGUMENTS]
python -m topsvd.run -m MODULE [ARGUMENTS]
"""

import os
import runpy
import sys

from topsvd._patch import patch

__all__: list[str] = []


def _main(words: list[str]) -> None:
    if words[:1] in (["-h"], ["--help"]):
        print(__doc__)
        return
    as_module = words[:1] == ["-m"]
    if len(words) <= as_module or (not as_module and not os.path.exists(words[0])):
        fault = f"can't open file {words[0]!r}" if len(words) > as_module else "name a program"
        print(f"topsvd.run: {fault}\n\n{__doc__}", file=sys.stderr)
        sys.exit(2)
    patch()
    sys.argv = words[as_module:]
    if as_module:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
        return
    if not sys.flags.safe_path:  # Python has put the working folder where the script's belongs.
        sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0]))
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    _main(sys.argv[1:])
