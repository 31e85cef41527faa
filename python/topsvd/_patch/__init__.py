"""`topsvd.patch`: puts topsvd's solvers under scikit-learn's and SciPy's own functions."""

import functools
import importlib
import inspect
import logging
import sys
import threading
import types
import warnings
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

from topsvd._patch.hooks import HOOKS, Declined, Hook
from topsvd._solve import ConvergenceWarning, raises_if_unconverged

_LOGGER = logging.getLogger("topsvd")
_LOCK = threading.RLock()
_ORIGINALS: dict[int, tuple[Any, Any]] = {}
"""For each wrapper in place, by its id: itself and the function that it stands for."""
_CLASSES: list[type] = []
"""Those with a wrapper among their methods."""
_WARNED: set[str] = set()
_in_original = ContextVar("in_original", default=False)
"""SciPy's svds calls eigsh. A call that went to the original must stay there."""


class _Restorer(AbstractContextManager[None]):
    def __init__(self, was_patched: bool) -> None:
        self._was_patched = was_patched

    def __enter__(self) -> None:
        return None

    def __exit__(self, *_: object) -> None:
        patch() if self._was_patched else unpatch()

    def __repr__(self) -> str:
        return "<topsvd is patched in; topsvd.unpatch() undoes it>"


def patch() -> AbstractContextManager[None]:
    """From here on, topsvd does the solving inside scikit-learn's and SciPy's own functions.

    Those are `PCA`, `TruncatedSVD`, `KernelPCA`, `randomized_svd`, `svds` and `eigsh`, and whatever
    calls them. Every object stays its library's own, and no answer is less accurate. A call that
    topsvd cannot serve, or would not speed up, goes to the original. The logger "topsvd" says at
    the level INFO which way each call went.

    It holds for every thread of this process. As a context manager, it ends with the block.

    Examples
    --------
    >>> import numpy as np, topsvd
    >>> from sklearn.decomposition import PCA
    >>> with topsvd.patch():
    ...     model = PCA(1).fit(np.outer(np.arange(100.0), [3, 4]))
    >>> model.components_.round(3)
    array([[0.6, 0.8]])
    """
    with _LOCK:
        if _ORIGINALS:
            return _Restorer(True)
        everywhere = {}
        for hook in HOOKS:
            if (found := _find(hook)) is None:
                continue
            owner, name, original = found
            wrapper = _wrapper(hook, original)
            _ORIGINALS[id(wrapper)] = wrapper, original
            if hook.everywhere:
                everywhere[id(original)] = wrapper
            else:
                setattr(owner, name, wrapper)
                _CLASSES.extend([owner] * isinstance(owner, type))
        _rebind(everywhere)
        return _Restorer(False)


def unpatch() -> None:
    """Undo `patch`, however often it was called."""
    with _LOCK:
        _rebind({key: original for key, (_, original) in _ORIGINALS.items()})
        _ORIGINALS.clear()
        _CLASSES.clear()


def _find(hook: Hook) -> tuple[Any, str, Any] | None:
    """The hook's owner, name and function, if that has a signature which we have tested."""
    for path in hook.paths:
        *owners, name = path.split(".")
        try:
            owner = functools.reduce(getattr, owners, importlib.import_module(hook.module))
            function = getattr(owner, name)
        except (ImportError, AttributeError):
            continue
        if " ".join(inspect.signature(function).parameters) in hook.signatures:
            return owner, name, function
    if (label := f"{hook.module}.{hook.paths[0]}") not in _WARNED:
        _WARNED.add(label)
        warnings.warn(
            f"{label} is not as topsvd knows it, so it stays unpatched; upgrade topsvd",
            stacklevel=3,
        )
    return None


def _wrapper(hook: Hook, original: Any) -> Any:
    signature = inspect.signature(original)

    @functools.wraps(original)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        if id(wrapper) not in _ORIGINALS or _in_original.get():
            return original(*arguments, **keywords)
        token = raises_if_unconverged.set(True)
        try:
            given = signature.bind(*arguments, **keywords).arguments
            result = hook.serve(**given)
        except (Declined, ConvergenceWarning, ValueError, TypeError, MemoryError) as reason:
            _LOGGER.info("%s goes to the original: %s", hook.label, reason)
        else:
            _LOGGER.info("%s was solved by topsvd", hook.label)
            return result
        finally:
            raises_if_unconverged.reset(token)
        token = _in_original.set(True)
        try:
            return original(*arguments, **keywords)
        finally:
            _in_original.reset(token)

    return wrapper


def _rebind(replacements: dict[int, Any]) -> None:
    """Modules bind functions by name when they are imported, so each one's names are searched."""
    modules = [
        module
        for name, module in sys.modules.copy().items()
        if issubclass(type(module), types.ModuleType) and name.partition(".")[0] != "topsvd"
    ]
    for owner in (*modules, *_CLASSES):
        # Asking a lazy module for its names in the usual way would import it.
        names = (
            vars(owner) if isinstance(owner, type) else object.__getattribute__(owner, "__dict__")
        )
        for name, value in names.copy().items():
            if id(value) in replacements:
                setattr(owner, name, replacements[id(value)])
