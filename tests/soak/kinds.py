"""The model's flat fields as real objects, patches and field paths."""

import base64
from typing import Any

from tests.soak.model import Fields

Json = dict[str, Any]

SECRET_MARK = "s3cret"


def envelope(kind: str, namespace: str, name: str) -> Json:
    version = {"Deployment": "apps/v1", "Reaction": "gitsync.dev/v1"}.get(kind, "v1")
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": namespace}}


def deployment(namespace: str, name: str, container: Json) -> Json:
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "app", **container}]}}
    spec = {"replicas": 0, "selector": {"matchLabels": {"app": name}}, "template": template}
    return envelope("Deployment", namespace, name) | {"spec": spec}


class ConfigMap:
    kind = "ConfigMap"
    names = ("a", "b", "c")
    required: tuple[str, ...] = ()
    lists_added = True

    def body(self, namespace: str, name: str, fields: Fields) -> Json:
        return envelope(self.kind, namespace, name) | self.patch(fields)

    def patch(self, changes: dict[str, str | None]) -> Json:
        """A strategic merge patch, in which None deletes."""
        return {"data": changes}

    def fields(self, body: Json) -> Fields:
        return body.get("data", {})

    def path(self, name: str) -> str:
        return f"data.{name}"


class Secret(ConfigMap):
    kind = "Secret"

    def patch(self, changes: dict[str, str | None]) -> Json:
        return {"data": {k: v and base64.b64encode(f"{SECRET_MARK}{v}".encode()).decode() for k, v in changes.items()}}

    def fields(self, body: Json) -> Fields:
        return {k: base64.b64decode(v).decode().removeprefix(SECRET_MARK) for k, v in body.get("data", {}).items()}


class Deployment:
    kind = "Deployment.apps"
    names = ("image", "A", "B")
    required = ("image",)
    lists_added = False

    def body(self, namespace: str, name: str, fields: Fields) -> Json:
        return deployment(namespace, name, self._container(dict(sorted(fields.items()))))

    def patch(self, changes: dict[str, str | None]) -> Json:
        return {"spec": {"template": {"spec": {"containers": [{"name": "app", **self._container(changes)}]}}}}

    def fields(self, body: Json) -> Fields:
        [container] = body["spec"]["template"]["spec"]["containers"]
        return {"image": container["image"]} | {each["name"]: each.get("value") for each in container.get("env", ())}

    def path(self, name: str) -> str:
        return "spec.template.spec.containers[name=app]." + ("image" if name == "image" else f"env[name={name}].value")

    def _container(self, fields: dict[str, str | None]) -> Json:
        env = [{"name": k} | ({"value": v} if v else {"$patch": "delete"}) for k, v in fields.items() if k != "image"]
        return ({"image": fields["image"]} if "image" in fields else {}) | ({"env": env} if env else {})


Kind = ConfigMap | Deployment
