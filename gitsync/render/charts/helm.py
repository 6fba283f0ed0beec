"""One `helm template`, the same for Helm 3 and 4, and the objects that it gives."""

import gzip
import os
import re
import tarfile
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from gitsync.masking.text import HIDDEN, scrub
from gitsync.model.desired import Capabilities
from gitsync.model.errors import GitsyncError
from gitsync.model.jsondata import Json, dumps
from gitsync.model.secrecy import decoded
from gitsync.tools import process, programs

SECONDS = 120
CPU_SECONDS = 20  # unlike a missed deadline, this is the chart's own fault, so the refusal can be remembered
MEMORY_BYTES = 1024 * 1024 * 1024
OUTPUT_BYTES = 128 * 1024 * 1024

_slots = threading.BoundedSemaphore(min(os.cpu_count() or 1, 8))
_asking_version = threading.Lock()

_HELM_3 = b'Version:"v3'
# A small chart's render is mostly helm's own start, a quarter of which goes into collecting garbage.
_SMALL_CHART_BYTES = 128 * 1024
_FEWER_COLLECTIONS = {"GOGC": "400", "GOMEMLIMIT": str(MEMORY_BYTES // 2)}

# Helm reads JSON as YAML, which refuses or folds these.
_UNFIT_FOR_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_PLACE = re.compile(r"([\w.+-]+(?:/charts/[\w.+-]+)*/templates/[\w./+-]+)(?::(\d+))?")
_LONGEST_MESSAGE = 1500
# Helm renders the deepest template first, and all the charts of a release share one `.Release`.
_FIRST_TEMPLATE = f"chart/templates/{'0/' * 60}revision.yaml"


class HelmFailed(Exception):
    """Carries helm's own words, which may quote any value. Only `explain` may show them."""

    def __init__(self, stderr: str) -> None:
        super().__init__()
        self._stderr = stderr

    def explain(self, secrets: Iterable[str]) -> tuple[str, str]:
        """The cause with every secret masked, and the template as `chart/templates/file:line`, if helm names one."""
        if re.search(r"^fatal error: (runtime: )?(out of|cannot allocate) memory|^runtime: out of", self._stderr, re.M):
            return f"rendering needs more than {MEMORY_BYTES >> 20} MiB and was stopped", ""
        start = re.search(r"^Error: ", self._stderr, re.MULTILINE)
        text = self._stderr[start.end() :] if start else self._stderr.strip().partition("\n")[0]
        text = text.partition("\n\nUse --debug flag")[0]
        hidden = set(secrets)
        place = _PLACE.search(scrub(text, hidden)) or _PLACE.match(text)
        cause = " ".join(_without_fragments(scrub(text, hidden), hidden).split())
        if len(cause) > _LONGEST_MESSAGE:  # a chain of includes ends in what went wrong
            cause = f"{cause[: _LONGEST_MESSAGE // 2]} ... {cause[-_LONGEST_MESSAGE // 2 :]}"
        killed = f"helm was stopped; a render may take {CPU_SECONDS} s of CPU time and {MEMORY_BYTES >> 20} MiB"
        return cause or killed, place[0] if place else ""


@dataclass(frozen=True, slots=True)
class Template:
    release: str
    namespace: str
    archive: bytes = field(repr=False)
    values: Json = field(repr=False)
    upgrade: bool = False
    capabilities: Capabilities | None = None
    proxy: str = field(default="", repr=False)  # where helm asks what the cluster serves, and where `lookup` asks
    validate: bool = True  # against values.schema.json
    revision: int = 1
    api_versions: tuple[str, ...] = ()  # without a proxy, these are added to Helm's built-in ones

    def run(self) -> dict[str, bytes]:
        """The rendered files by path, CRDs and hooks included."""
        helm = programs.find("helm")
        values = _UNFIT_FOR_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", dumps(self.values).decode())
        with _slots, process.private_folder() as folder:
            (folder / "chart.tgz").write_bytes(_setting_revision(self.revision) + self.archive)
            (folder / "kubeconfig").touch(0o600)
            (folder / "kubeconfig").write_bytes(self._kubeconfig())
            env = {"HOME": str(folder), "KUBECONFIG": str(folder / "kubeconfig"), "HELM_QPS": "1000"}
            done = process.run(
                [helm, *self._arguments()],
                stdin=values.encode(),
                cwd=folder,
                env=env | _FEWER_COLLECTIONS if len(self.archive) < _SMALL_CHART_BYTES else env,
                timeout=SECONDS,
                memory=MEMORY_BYTES,
                cpu_seconds=CPU_SECONDS,
            )
            if done.returncode:
                raise HelmFailed(done.stderr.decode(errors="replace") if done.returncode > 0 else "")
            return _read(folder / "out")

    def _arguments(self) -> list[str]:
        # With --output-dir, Helm does not ask the cluster about each object, which fails if a CRD is yet to come.
        arguments = ["template", self.release, "chart.tgz", f"--namespace={self.namespace}", "--values=-"]
        arguments += ["--include-crds", "--output-dir=out", "--disable-openapi-validation"]
        if self.capabilities and self.capabilities.kube_version:
            arguments.append(f"--kube-version={self.capabilities.kube_version}")
        arguments += (f"--api-versions={name}" for name in self.api_versions)
        for flag, wanted in (
            ("--is-upgrade", self.upgrade),
            ("--dry-run=server", self.proxy),
            ("--validate", self.proxy and _HELM_3 in version_of("helm")),  # or it would not ask what is served
            ("--skip-schema-validation", not self.validate),
        ):
            arguments += [flag] if wanted else []
        return arguments

    def _kubeconfig(self) -> bytes:
        config: Json = {"apiVersion": "v1", "kind": "Config"}
        if self.proxy:
            config["clusters"] = [{"name": "lookup", "cluster": {"server": self.proxy}}]
            config["contexts"] = [{"name": "lookup", "context": {"cluster": "lookup"}}]
            config["current-context"] = "lookup"
        return dumps(config)


def version_of(name: str) -> bytes:
    """As helm or kustomize prints it."""
    with _asking_version:
        return _version(programs.find(name))


@cache
def _version(program: Path) -> bytes:
    with process.private_folder() as folder:
        return process.run([program, "version"], env={"HOME": str(folder)}, timeout=SECONDS).stdout


def _setting_revision(revision: int) -> bytes:
    """What to put before a chart's archive to add a template that sets the revision, for which helm has no flag."""
    if revision == 1:
        return b""
    text = b'{{ $_ := set .Release "Revision" %d }}' % revision
    member = tarfile.TarInfo(_FIRST_TEMPLATE)
    member.size = len(text)
    return gzip.compress(member.tobuf() + text.ljust(tarfile.BLOCKSIZE, b"\0"))


def _read(folder: Path) -> dict[str, bytes]:
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    if sum(path.stat().st_size for path in paths) > OUTPUT_BYTES:
        raise GitsyncError(f"the chart renders to more than {OUTPUT_BYTES >> 20} MiB")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def _without_fragments(text: str, secrets: set[str]) -> str:
    """YAML errors quote the start of a value, and templates change a value's case or cut it up."""
    everything = "\n".join(form for secret in secrets for form in (secret, decoded(secret) or "")).lower()
    return re.sub(r"\w{4,}", lambda word: HIDDEN if word[0].lower() in everything else word[0], text[:20_000])
