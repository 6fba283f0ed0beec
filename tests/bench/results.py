"""What the benchmark found, and how it prints."""

import sys
import time
from dataclasses import asdict, dataclass, field
from statistics import median


@dataclass(frozen=True)
class Sample:
    seconds: float
    requests: int | None = None
    peak_mib: float | None = None


@dataclass(frozen=True)
class Measurement:
    work: str
    objects: int
    samples: list[Sample]

    @property
    def seconds(self) -> float:
        return median(sample.seconds for sample in self.samples)

    @property
    def requests(self) -> float | None:
        counts = [sample.requests for sample in self.samples if sample.requests is not None]
        return median(counts) if counts else None

    @property
    def peak_mib(self) -> float | None:
        return max((sample.peak_mib for sample in self.samples if sample.peak_mib), default=None)


@dataclass(frozen=True)
class Figure:
    what: str
    objects: int
    value: float
    unit: str
    at_most: float | None

    @property
    def missed(self) -> bool:
        return self.at_most is not None and self.value > self.at_most


@dataclass
class Results:
    measurements: dict[tuple[str, int], Measurement] = field(default_factory=dict)
    figures: list[Figure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, work: str, objects: int, sample: Sample) -> None:
        self.measurements.setdefault((work, objects), Measurement(work, objects, [])).samples.append(sample)

    def figure(self, what: str, objects: int, value: float, unit: str, at_most: float | None = None) -> None:
        self.figures.append(Figure(what, objects, value, unit, at_most))

    def ratio(self, work: str, objects: int, rival: str, at_most: float | None = None, rival_objects: int = 0) -> None:
        """The ratio of two medians, if both were measured."""
        ours, theirs = self.measurements.get((work, objects)), self.measurements.get((rival, rival_objects or objects))
        if ours and theirs:
            name = rival if theirs.objects == objects else f"{rival} at {theirs.objects:,}"
            self.figure(f"{work} / {name}", objects, ours.seconds / theirs.seconds, "x", at_most)

    def to_json(self) -> dict:
        return {
            "notes": self.notes,
            "measurements": [asdict(each) for each in self.measurements.values()],
            "figures": [{**asdict(each), "missed": each.missed} for each in self.figures],
        }

    def to_markdown(self) -> str:
        measured = [
            (
                each.work,
                f"{each.objects:,}",
                _duration(each.seconds),
                " to ".join(_duration(pick(sample.seconds for sample in each.samples)) for pick in (min, max)),
                str(len(each.samples)),
                "" if each.requests is None else f"{each.requests:,.0f}",
                "" if each.peak_mib is None else f"{each.peak_mib:.0f} MiB",
            )
            for each in self.measurements.values()
        ]
        judged = [
            (
                each.what,
                f"{each.objects:,}",
                f"{each.value:,.0f} {each.unit}" if each.value >= 100 else f"{each.value:.3g} {each.unit}",
                "" if each.at_most is None else f"at most {each.at_most:g}",
                "" if each.at_most is None else "MISSED" if each.missed else "holds",
            )
            for each in self.figures
        ]
        return "\n\n".join(
            [
                *self.notes,
                _table(("Work", "Objects", "Median", "Range", "Runs", "Requests", "Peak memory"), measured),
                _table(("Figure", "Objects", "Value", "Target", ""), judged),
            ]
        )


_BEGAN = time.monotonic()


def announce(text: str) -> None:
    print(f"[{time.monotonic() - _BEGAN:4.0f} s] {text}", file=sys.stderr, flush=True)


def _duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.1f} ms"


def _table(header: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, tuple("-" * width for width in widths), *rows]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
