"""`cached_property` without Python 3.11's lock.

That lock is shared by all instances, so readers would wait for each other's requests, and a
DataLoader worker that is forked while a thread holds it waits for ever.
"""

import functools
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    cached_property = functools.cached_property
else:

    class cached_property(functools.cached_property):
        def __get__(self, instance: Any, owner: Any = None) -> Any:
            if instance is None:
                return self
            return vars(instance).setdefault(self.attrname, self.func(instance))
