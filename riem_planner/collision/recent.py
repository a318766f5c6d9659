"""Keeps a robot's most recent results, since a request builds a world for each of its branches."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from riem_planner.model.tree import Tree

Result = TypeVar("Result")
_PLACES = 64
_RESULTS: WeakKeyDictionary[Tree, dict[Hashable, Any]] = WeakKeyDictionary()
_LOCK = threading.Lock()


def remembered(tree: Tree, key: Hashable, compute: Callable[[], Result]) -> Result:
    """The result of `compute`, which is called only if there is no recent one with this key.

    The key has to hold all that the result depends on beside the tree. Neither may refer to the
    tree, which would keep it alive. The result is shared, so callers must not change it.
    """
    with _LOCK:
        results = _RESULTS.setdefault(tree, {})
        result = results.pop(key, None)
    if result is None:
        result = compute()
    with _LOCK:
        results[key] = result
        if len(results) > _PLACES:
            del results[next(iter(results))]
    return result
