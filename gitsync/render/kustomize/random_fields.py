"""The fields that a kustomization's `helmCharts` draw at random. They are found as a Chart's are, and frozen alike."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from gitsync.model.errors import Refused
from gitsync.model.fields import differing, get
from gitsync.model.ids import ObjectId
from gitsync.model.jsondata import Json, clone
from gitsync.model.location import Location
from gitsync.model.random_values import RandomFields
from gitsync.render.charts.objects import without_names
from gitsync.render.charts.package import Package
from gitsync.render.charts.randomness import random_value, steady_archive
from gitsync.render.manifests import build_manifest

# It builds with the charts changed by a function, and gives each object's counterpart, or an empty map.
Rebuild = Callable[[Callable[[Package], Package]], list[Json]]


def random_fields(bodies: Sequence[Json], again: Rebuild, if_possible: Rebuild) -> list[RandomFields]:
    """For each of the bodies. `again` has to succeed: with nothing frozen, each build would replace the passwords."""
    real = list(map(_as_stored, bodies))
    other = list(map(_as_stored, again(lambda chart: replace(chart, archive=chart.later_archive))))
    paths = [without_names(differing(*pair)) if all(pair) else [] for pair in zip(real, other, strict=True)]
    if not any(paths):
        return [() for _ in bodies]
    still = map(_as_stored, if_possible(lambda chart: replace(chart, archive=steady_archive(chart.archive))))
    return [
        tuple((path, random_value(ObjectId.of(three[0]), path, *(get(each, path) for each in three))) for path in own)
        for own, *three in zip(paths, real, other, still, strict=True)
    ]


def _as_stored(body: Json) -> Json:
    """With stringData under data. It is empty for what is no valid object, which is reported elsewhere."""
    try:
        return build_manifest(clone(body), Location("", 0)).body
    except Refused:
        return {}
