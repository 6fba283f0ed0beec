"""The labels and annotations that gitsync writes and reads, its peers' included."""

from fnmatch import fnmatchcase

from gitsync.model.ids import SyncId
from gitsync.model.jsondata import Json, dig

FIELD_MANAGER = "gitsync"
COMMAND_MANAGER = "gitsync-cli"  # for what a command sets in a Sync, which is an edit to the Sync's parent
DEFAULT_NAMESPACE = "gitsync-system"

# Labels, because an annotation bumps a Deployment's generation and is copied to its ReplicaSets.
SYNC_NAMESPACE = "gitsync.dev/sync-namespace"
SYNC_NAME = "gitsync.dev/sync-name"
WRITE_ID = "gitsync.dev/write"
CONFIG_HASH = "gitsync.dev/config-hash"
SYNC_SET = "gitsync.dev/sync-set"  # an annotation on a child, with the name of the SyncSet that yields it
OBSERVES_FOR = "gitsync.dev/observes-for"  # an annotation on a child that was created as an observer; names its parent

Marks = tuple[tuple[str, str], ...]

SKIP: Marks = (("gitsync.dev/skip", "true"),)
DO_NOT_APPLY: Marks = (
    ("kustomize.toolkit.fluxcd.io/ssa", "Ignore"),
    ("configmanagement.gke.io/managed", "disabled"),
    ("argocd.argoproj.io/hook", "Skip"),
)
NEVER_UPDATED = ("client.lifecycle.config.k8s.io/mutation", "ignore")
CREATE_ONCE: Marks = (("kustomize.toolkit.fluxcd.io/ssa", "IfNotPresent"), NEVER_UPDATED)
PRUNE: Marks = (("gitsync.dev/prune", "true"),)
NEVER_PRUNE: Marks = (
    ("gitsync.dev/prune", "false"),
    ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
    ("argocd.argoproj.io/sync-options", "Prune=false"),
    ("helm.sh/resource-policy", "keep"),
    ("client.lifecycle.config.k8s.io/deletion", "detach"),
)
CONFIRM_PRUNE: Marks = (("argocd.argoproj.io/sync-options", "Prune=confirm"),)
# These two count only when the Sync itself is deleted.
OUTLIVE_SYNC: Marks = (("argocd.argoproj.io/sync-options", "Delete=false"),)
CONFIRM_WITH_SYNC: Marks = (("argocd.argoproj.io/sync-options", "Delete=confirm"),)
RECREATE: Marks = (("gitsync.dev/recreate", "true"), ("kustomize.toolkit.fluxcd.io/force", "enabled"))
NO_RESTART: Marks = (("gitsync.dev/restart", "false"), ("reloader.stakater.com/ignore", "true"))
NO_SUBSTITUTION: Marks = (
    ("gitsync.dev/substitute", "disabled"),
    ("kustomize.toolkit.fluxcd.io/substitute", "disabled"),
)

# The field managers of clients that people work in. A browser's is "Mozilla", whichever console it shows.
PEOPLE = (
    *("kubectl*", "oc", "k9s", "Mozilla", "dashboard", "dashboard-api", "kubenav*"),
    *("[Hh]eadlamp*", "[Ll]ens", "[Oo]pen[Ll]ens", "[Ff]reelens", COMMAND_MANAGER),
)

# What the server records for a script that gives itself no name: its HTTP client or library, or nothing.
SCRIPTS = (
    *("unknown", "curl", "Wget", "HTTPie", "PostmanRuntime", "insomnia", "OpenAPI-Generator", "Swagger-Codegen"),
    *("[Pp]ython*", "kr8s", "pykube*", "ansible*", "Go-http-client", "node", "node-fetch", "undici", "axios"),
    *("Ruby", "rest-client", "okhttp", "Java*", "fabric8*", "Kubernetes Java Client"),
)

# The field managers of the tools that gitsync takes objects over from.
GITOPS_MANAGERS = frozenset({"kustomize-controller", "helm-controller", "argocd-controller"})
PEER_MANAGERS = GITOPS_MANAGERS | {"kubectl-client-side-apply", "helm", "configsync.gke.io"}


def label(body: Json | None, key: str) -> str:
    return str(dig(body, "metadata", "labels", key) or "")


def annotation(body: Json | None, key: str) -> str:
    return str(dig(body, "metadata", "annotations", key) or "")


def listed(body: Json | None, key: str) -> list[str]:
    """The members of an annotation that holds a comma-separated list."""
    return [part.strip() for part in annotation(body, key).split(",") if part.strip()]


def find_mark(body: Json | None, marks: Marks) -> str:
    """The first of `marks` that the object bears as a label or an annotation, as `key: value`; else empty."""
    for section in ("labels", "annotations"):
        present = dig(body, "metadata", section)
        for key, value in marks if isinstance(present, dict) else ():
            if key in present and value.lower() in str(present[key]).lower().replace(" ", "").split(","):
                return f"{key}: {value}"
    return ""


def may_recreate(body: Json | None) -> bool:
    """Whether git lets the object be deleted and created anew. Argo CD's mark for that is two options together."""
    options = listed(body, "argocd.argoproj.io/sync-options")
    return bool(find_mark(body, RECREATE)) or {"Force=true", "Replace=true"}.issubset(options)


def is_written_by_a_person(body: Json) -> bool:
    managers = (str(each.get("manager")) for each in dig(body, "metadata", "managedFields") or ())
    return any(fnmatchcase(manager, glob) for manager in managers for glob in PEOPLE)


def manager_of(body: Json | None) -> SyncId | None:
    """The Sync whose mark the object bears."""
    name = label(body, SYNC_NAME)
    return SyncId(label(body, SYNC_NAMESPACE), name) if name else None
