"""Choosing a cluster and a user by kubectl's rules.

The `kubernetes` library reads the entries that are chosen here, but does not choose them. With several files it takes
the last current-context where kubectl takes the first, and that is the wrong cluster.
"""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gitsync.kube.errors import BadKubeconfig
from gitsync.model.jsondata import Json

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_FILE_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


@dataclass(frozen=True, repr=False)
class Context:
    """A kubeconfig's `cluster` and `user` entries, with absolute paths and without their empty fields."""

    cluster: Json
    user: Json
    origin: str  # for messages
    user_file: Path | None = None
    user_name: str = ""
    name: str = ""  # empty for the pod's own account


def context_names(kubeconfig: str | None) -> list[str]:
    """In the order of the files, each name once."""
    files = ((path, read_kubeconfig(path)) for path in _paths(kubeconfig) if path.exists())
    names = (item.get("name") for path, config in files for item in _items(config, "context", path))
    return list(dict.fromkeys(str(name) for name in names if name))


def _paths(kubeconfig: str | None) -> list[Path]:
    if kubeconfig and not Path(kubeconfig).expanduser().exists():
        raise BadKubeconfig(f"the kubeconfig {kubeconfig} does not exist")
    listed = [kubeconfig] if kubeconfig else (os.environ.get("KUBECONFIG") or "~/.kube/config").split(os.pathsep)
    return [Path(text).expanduser().absolute() for text in listed if text]


def load_context(kubeconfig: str | None, name: str | None) -> Context:
    paths = _paths(kubeconfig)
    files = {path: read_kubeconfig(path) for path in paths if path.exists()}
    if any(files.values()):
        return _choose(files, name)
    if os.environ.get("KUBERNETES_SERVICE_HOST") and not name:
        return _in_cluster()
    raise BadKubeconfig(
        f"no cluster is configured in {', '.join(map(str, paths))}; pass --kubeconfig or set KUBECONFIG. "
        "To try gitsync without a cluster, run `gitsync demo`"
    )


def read_kubeconfig(path: Path) -> Json:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        config = YAML(typ="safe").load(path.read_bytes())
    except OSError as error:
        raise BadKubeconfig(f"cannot read the kubeconfig {path}: {error.strerror}") from None
    except (YAMLError, ValueError) as error:  # their text quotes the file, tokens included
        mark = getattr(error, "problem_mark", None)
        source = f"{path}:{mark.line + 1}" if mark else str(path)
        raise BadKubeconfig("this kubeconfig is not valid YAML", source=source) from None
    if not isinstance(config, dict | None):
        raise BadKubeconfig(f"{path} is not a kubeconfig")
    return config or {}


def _choose(files: dict[Path, Json], name: str | None) -> Context:
    name = name or next(filter(None, (config.get("current-context") for config in files.values())), None)
    if not name:
        raise BadKubeconfig("the kubeconfig has no current context; pass --context")
    context, path = _entry(files, "context", name)
    cluster, _ = _entry(files, "cluster", context.get("cluster"))
    origin = f"context {name!r} of {path}"
    if cluster.get("insecure-skip-tls-verify", True) is not True:  # the library would take "false" for true
        raise BadKubeconfig(f"insecure-skip-tls-verify in {origin} should be true or false, without quotes")
    if not context.get("user"):
        return Context(cluster, {}, origin, name=name)
    user, user_file = _entry(files, "user", context["user"])
    return Context(cluster, user, origin, user_file, context["user"], name)


def _entry(files: dict[Path, Json], section: str, name: Any) -> tuple[Json, Path]:
    """The first file that defines a name wins, and its paths are relative to that file."""
    names = []
    for path, config in files.items():
        for item in _items(config, section, path):
            names.append(str(item.get("name")))
            if item.get("name") == name:
                entry = {key: value for key, value in (item.get(section) or {}).items() if value}
                return entry | {key: str(path.parent / str(entry[key])) for key in _FILE_FIELDS if key in entry}, path
    raise BadKubeconfig(f"the kubeconfig has no {section} {name!r}; it has: {', '.join(names) or 'none'}")


def _items(config: Json, section: str, path: Path) -> list[Json]:
    items = config.get(f"{section}s") or []
    if not isinstance(items, list) or not all(_is_entry(item, section) for item in items):
        raise BadKubeconfig(f"{section}s should be a list of maps with name and {section}", source=str(path))
    return items


def _is_entry(item: Any, section: str) -> bool:
    return isinstance(item, dict) and isinstance(item.get(section), dict | None)


def _in_cluster() -> Context:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    cluster = {"server": server, "certificate-authority": str(_SERVICE_ACCOUNT / "ca.crt")}
    return Context(cluster, {"tokenFile": str(_SERVICE_ACCOUNT / "token")}, "the pod's ServiceAccount")
