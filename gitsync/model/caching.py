"""A `cached_property` for values that may have to wait for the cluster, git or another program."""

import functools
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    cached_property = functools.cached_property
else:

    class cached_property(functools.cached_property):
        """As in Python 3.12. That of 3.11 has one lock for all instances, so one slow Sync would stop every other."""

        def __get__(self, instance, owner=None):
            return self if instance is None else instance.__dict__.setdefault(self.attrname, self.func(instance))
