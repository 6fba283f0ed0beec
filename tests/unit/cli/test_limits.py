"""Each limit refuses its input in a process that has little memory and little CPU time."""

import sys

import pytest

from gitsync.tools import process
from tests.support.chart_servers import chart_files
from tests.support.expanding import chart, template

MEMORY, CPU_SECONDS = 600 * 1024 * 1024, 20
CONFIG = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"


def bomb(levels: int) -> str:
    lines = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]\n" for n in range(1, levels)]
    return f"l0: &l0 [{'a' * 30}]\n" + "".join(lines)


def computing(expression: str) -> dict:
    return {"a.yaml": template("ConfigMap", "a", data={"k": "${{ " + expression + " }}"})}


CASES = {
    "huge file": (lambda: {"a.yaml": "#" * (17 << 20)}, "a.yaml: the file is larger than the limit of 16 MiB"),
    "deep nesting": (lambda: {"a.yaml": "a: " + "[" * 8_000_000}, "a.yaml:1: it is nested deeper than the limit"),
    "alias bomb": (lambda: {"a.yaml": bomb(30)}, "a.yaml:7: the document has more than the limit of 1,000,000 nodes"),
    "a bomb in each file": (lambda: {f"{n}.yaml": bomb(6) for n in range(2000)}, "the revision's aliases expand"),
    "a bomb in a patch": (
        lambda: {"a.yaml": CONFIG, "kustomization.yaml": {"resources": ["a.yaml"], "patches": [{"patch": bomb(30)}]}},
        "kustomization.yaml:7: the document has more than the limit",
    ),
    "too many objects": (lambda: {"a.yaml": f"{CONFIG}---\n" * 250_000}, "the limit of 50,000 objects"),
    "runaway expression": (
        lambda: computing("'aaaaaaaaaa'" + ".replace('a', 'aaaaaaaaaa')" * 12),
        "data.k: it needs more than 3 s or 512 MiB",
    ),
    "long range": (lambda: computing("lists.range(2000000000)"), "at most 1,000,000 numbers"),
    "endless template": (
        lambda: (
            chart_files("c", {"a.yaml": '{{ define "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}'})
            | {"c.yaml": chart("c", "c")}
        ),
        "c/templates/a.yaml:1: Chart shop/c",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_it_is_refused_with_its_cause(name, offline, repo):
    files, cause = CASES[name]
    repo.write(files())
    command = [sys.executable, "-m", "gitsync", "check", repo.path]
    done = process.run(command, timeout=240, env=offline.env, memory=MEMORY, cpu_seconds=CPU_SECONDS)
    assert (done.returncode, done.stderr) == (1, b"")
    assert cause in done.stdout.decode()
