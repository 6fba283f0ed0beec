"""What must happen exactly once however a pass is interrupted: a rollout, a Reaction, a recreation, a password."""

from abc import ABC, abstractmethod

from tests.soak.kinds import ConfigMap, Deployment, Json, deployment, envelope
from tests.soak.model import Fields
from tests.soak.tracked import Tracked, Violation
from tests.soak.world import Cluster


def user_of(namespace: str, name: str, config: str, image: str = "app") -> Json:
    return deployment(namespace, name, {"image": image, "envFrom": [{"configMapRef": {"name": config}}]})


class Effect(ABC):
    eagerness = 0.0  # the chance of `provoke` in each round
    under_way = False  # the next pass has many writes to make for it

    def __init__(self, cluster: Cluster, namespace: str) -> None:
        self._cluster, self._namespace = cluster, namespace

    @abstractmethod
    def files(self) -> dict[str, Json]: ...

    def provoke(self) -> str:
        """Do something that the next passes have to get right, and say what."""
        return ""

    @abstractmethod
    def judge(self, finished: bool) -> None: ...

    def _rollouts(self, name: str) -> int | None:
        """Each generation after the first is a rollout."""
        body = self._cluster.get(f"Deployment.apps/{self._namespace}/{name}")
        return body and body["metadata"]["generation"] - 1


class Rollout(Effect):
    """The Deployment `worker` rolls once for each change of its ConfigMap that a pass sees, held or not."""

    eagerness = 0.25

    def __init__(self, cluster: Cluster, config: Tracked) -> None:
        super().__init__(cluster, config.namespace)
        self._config = config
        self._running_with: list[Fields | None] = [None]  # every possibility; None until a hash is stored
        self._seen = 0
        self._id, self._image, self._hotfixed = f"Deployment.apps/{self._namespace}/worker", "app", False

    def files(self) -> dict[str, Json]:
        return {"worker.yaml": user_of(self._namespace, "worker", self._config.name, self._image)}

    def provoke(self) -> str:
        if self._hotfixed:
            self._image += "x"
            return f"commit worker image={self._image}"
        if self._cluster.get(self._id) is None:
            return ""
        self._cluster.patch(self._id, Deployment().edit({"image": "hotfix"}, "image"))
        self._hotfixed, self._seen = True, self._seen + 1
        return "edit worker.image=hotfix"

    def judge(self, finished: bool) -> None:
        rollouts, content = self._rollouts("worker"), self._config.live
        if rollouts is None and not finished:
            return
        if self._hotfixed and Deployment().fields(self._cluster.get(self._id))["image"] != "hotfix":
            raise Violation("worker lost its hotfix")
        new = (rollouts or 0) - self._seen
        possible: list[Fields | None] = []
        for before in self._running_with:
            due = content is not None and before not in (None, content)
            if new == due and content is not None:
                possible.append(content)
            if new == 0 and not finished:
                possible.append(before)
        if rollouts is None or not possible:
            raise Violation(f"worker rolled {new} times while its config went from {self._running_with} to {content}")
        self._running_with, self._seen = possible, rollouts


class Reaction(Effect):
    """A new id: the ConfigMap is written, then the Secret `token` is deleted, then `operator` rolls, once."""

    eagerness = 0.7

    def __init__(self, cluster: Cluster, namespace: str) -> None:
        super().__init__(cluster, namespace)
        self._token = f"Secret/{namespace}/token"
        self._id = 0  # also the number of rollouts that are due
        self._settled = False
        self._token_for: int | None = None

    def files(self) -> dict[str, Json]:
        namespace = self._namespace
        spec = {
            "when": {"object": f"ConfigMap/{namespace}/identity", "field": "data.id"},
            "steps": [
                {"delete": self._token},
                {"wait": {"object": f"ConfigMap/{namespace}/identity", "until": "object.data.id == new"}},
                {"restart": f"Deployment.apps/{namespace}/operator"},
            ],
        }
        return {
            "identity.yaml": ConfigMap().body(namespace, "identity", {"id": str(self._id)}),
            "operator.yaml": user_of(namespace, "operator", "identity"),
            "reaction.yaml": envelope("Reaction", namespace, "new-id") | {"spec": spec},
        }

    def provoke(self) -> str:
        if not self._settled:
            return ""
        self._id += 1
        self._settled, self.under_way = False, True
        return f"commit identity id={self._id}"

    def judge(self, finished: bool) -> None:
        identity = self._cluster.get(f"ConfigMap/{self._namespace}/identity")
        written = identity is not None and identity["data"]["id"] == str(self._id)
        rollouts, has_token = self._rollouts("operator"), self._cluster.get(self._token) is not None
        rolled, deleted = rollouts == self._id, self._token_for is None or not has_token
        if self._token_for == self._id:
            right = has_token and rolled
        elif self._token_for is None:
            right = not rollouts and (not finished or (written and rolled))
        else:
            right = rollouts in (self._id - 1, self._id) and written >= deleted >= rolled >= finished
        if not right:
            raise Violation(f"Reaction for id {self._id}: {written=}, {deleted=}, {rollouts=}, {finished=}")
        if self._token_for != self._id and (finished or (rolled and self._id)):
            # The restarted operator makes a new token, which no resumed Reaction may delete.
            self._cluster.create(self._token, envelope("Secret", self._namespace, "token"))
            self._token_for = self._id
        self._settled = finished
        self.under_way &= not finished


class Recreation(Effect):
    """An immutable ConfigMap is deleted and created anew for each change, with what people have set on it.

    Git also drops it, even in the middle of that, and it then stays if people have set something.
    """

    eagerness = 0.5
    _THEIRS = {"note": "hotfix", "added": "by hand"}

    def __init__(self, cluster: Cluster, namespace: str) -> None:
        super().__init__(cluster, namespace)
        self._id, self._version, self._edited = f"ConfigMap/{namespace}/fixed", 0, False
        self.is_dropped = False

    def files(self) -> dict[str, Json]:
        body = ConfigMap().body(self._namespace, "fixed", {"version": str(self._version)}) | {"immutable": True}
        body["metadata"]["annotations"] = {"gitsync.dev/recreate": "true", "note": "git"}
        return {} if self.is_dropped else {"fixed.yaml": body}

    def provoke(self) -> str:
        if self._edited and self.under_way and not self._cluster.get(self._id):
            self.is_dropped = True
            return "commit without fixed"
        self.is_dropped = False
        if not self._edited and self._cluster.get(self._id):
            self._cluster.patch(self._id, {"metadata": {"annotations": self._THEIRS}})
            self._edited = True
        self._version += 1
        self.under_way = True
        return f"commit fixed version={self._version}, edited={self._edited}"

    def judge(self, finished: bool) -> None:
        body = self._cluster.get(self._id)
        if finished and (body is None or (body["data"]["version"] != str(self._version) and not self.is_dropped)):
            raise Violation(f"fixed is not at version {self._version}: {body}")
        if body and self._edited and not body["metadata"]["annotations"].items() >= self._THEIRS.items():
            raise Violation(f"fixed lost what people had set: {body['metadata']['annotations']}")
        self.under_way &= not finished


class Password(Effect):
    """The first generated password that reaches the cluster is the only one, also after its Secret is deleted."""

    eagerness = 0.3

    def __init__(self, cluster: Cluster, namespace: str) -> None:
        super().__init__(cluster, namespace)
        self.id = f"Secret/{namespace}/db"
        self._first = ""

    def files(self) -> dict[str, Json]:
        body = envelope("Secret", self._namespace, "db") | {"stringData": {"password": '${{ password("db") }}'}}
        body["metadata"]["annotations"] = {"gitsync.dev/template": "true"}
        return {"db.yaml": body}

    def provoke(self) -> str:
        self._cluster.delete(self.id)
        return "delete db"

    def judge(self, finished: bool) -> None:
        body = self._cluster.get(self.id)
        if body is None:
            if finished:
                raise Violation("the Secret with the password is missing")
            return
        self._first = self._first or body["data"]["password"]
        if body["data"]["password"] != self._first:
            raise Violation("the password changed")
