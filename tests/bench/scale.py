"""Whether time, requests or memory grow faster than the work, with many Syncs and with one large Sync."""

from tests.bench import apps
from tests.bench.apps import FIRST, REPORTED, Shape
from tests.bench.contenders import Gitsync
from tests.bench.results import Results
from tests.bench.rig import Settings

_GROWTH = 10
_OBJECTS_EACH = 10
_COSTS = {"time": "seconds", "requests": "requests", "memory": "peak_mib"}


def measure(settings: Settings, results: Results) -> None:
    syncs = (settings.scale // _GROWTH, settings.scale // _GROWTH * _GROWTH)
    many, one = [Shape(count, _OBJECTS_EACH) for count in syncs], [Shape(1, count * _OBJECTS_EACH) for count in syncs]
    for shapes in (many, one):
        for shape in shapes:
            apps.measure(settings, Gitsync, shape, results)
        for stage in (FIRST, REPORTED):
            small, large = (results.measurements[shape.work(Gitsync, stage), shape.objects] for shape in shapes)
            for name, cost in _COSTS.items():
                growth = getattr(large, cost) / getattr(small, cost)
                results.figure(f"{large.work}, {name} / that of a tenth the size", large.objects, growth, "x", _GROWTH)
