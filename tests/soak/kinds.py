"""The model's flat fields as real objects, patches and field paths."""

import base64
import json
from typing import Any

from tests.soak.model import Fields

Json = dict[str, Any]

SECRET_MARK = "s3cret"


def envelope(kind: str, namespace: str, name: str) -> Json:
    ours = dict.fromkeys(("Reaction", "Policy", "Chart"), "gitsync.dev/v1")
    version = {"Deployment": "apps/v1", "Job": "batch/v1", **ours}.get(kind, "v1")
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": namespace}}


def deployment(namespace: str, name: str, container: Json) -> Json:
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [{"name": "app", **container}]}}
    spec = {"replicas": 0, "selector": {"matchLabels": {"app": name}}, "template": template}
    return envelope("Deployment", namespace, name) | {"spec": spec}


class ConfigMap:
    kind = "ConfigMap"
    names = ("a", "b", "c")
    required: tuple[str, ...] = ()
    adopted_holds = (True,)

    def body(self, namespace: str, name: str, fields: Fields) -> Json:
        return envelope(self.kind, namespace, name) | self.patch(fields)

    def edit(self, fields: Fields, name: str) -> Json:
        """A strategic merge patch that makes one field as `fields` has it or lacks it."""
        return self.patch({name: fields.get(name)})

    def patch(self, changes: dict[str, str | None]) -> Json:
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


class JsonFile(ConfigMap):
    """The fields are inside one value."""

    key = "config.json"

    def edit(self, fields: Fields, name: str) -> Json:
        return self.patch(fields)

    def patch(self, changes: Fields) -> Json:
        return {"data": {self.key: json.dumps({"fixed": "x", **changes}, indent=1, sort_keys=True)}}

    def fields(self, body: Json) -> Fields:
        return {k: v for k, v in json.loads(body["data"][self.key]).items() if k != "fixed"}

    def path(self, name: str) -> str:
        return f'data["{self.key}"].{name}'


class YamlFile(JsonFile):
    key = "config.yaml"

    def patch(self, changes: Fields) -> Json:
        return {"data": {self.key: "fixed: x\n" + "".join(f"{k}: {v}\n" for k, v in sorted(changes.items()))}}

    def fields(self, body: Json) -> Fields:
        return dict(line.split(": ") for line in body["data"][self.key].splitlines() if line != "fixed: x")


class PullSecret(JsonFile):
    """The fields are registries."""

    kind, key = "Secret", ".dockerconfigjson"

    def patch(self, changes: Fields) -> Json:
        auths = {name: {"username": "u", "password": SECRET_MARK + value} for name, value in sorted(changes.items())}
        text = json.dumps({"auths": auths}).encode()
        return {"type": "kubernetes.io/dockerconfigjson", "data": {self.key: base64.b64encode(text).decode()}}

    def fields(self, body: Json) -> Fields:
        auths = json.loads(base64.b64decode(body["data"][self.key]))["auths"]
        return {name: entry["password"].removeprefix(SECRET_MARK) for name, entry in auths.items()}

    def path(self, name: str) -> str:
        return f'data["{self.key}"].auths.{name}'


class Deployment:
    kind = "Deployment.apps"
    names = ("image", "A", "B")
    required = ("image",)
    adopted_holds = (False, True)  # it does once a pass has seen a person change it, even if they change it back

    def body(self, namespace: str, name: str, fields: Fields) -> Json:
        return deployment(namespace, name, self._container(dict(sorted(fields.items()))))

    def edit(self, fields: Fields, name: str) -> Json:
        container = {"name": "app", **self._container({name: fields.get(name)})}
        return {"spec": {"template": {"spec": {"containers": [container]}}}}

    def fields(self, body: Json) -> Fields:
        [container] = body["spec"]["template"]["spec"]["containers"]
        return {"image": container["image"]} | {each["name"]: _env_value(each) for each in container.get("env", ())}

    def path(self, name: str) -> str:
        return "spec.template.spec.containers[name=app]." + ("image" if name == "image" else f"env[name={name}].value")

    def _container(self, fields: dict[str, str | None]) -> Json:
        env = [{"name": k} | _env_source(v) for k, v in fields.items() if k != "image"]
        return ({"image": fields["image"]} if "image" in fields else {}) | ({"env": env} if env else {})


def _env_source(value: str | None) -> Json:
    """`@NAME` stands for a key of that ConfigMap."""
    if value and value.startswith("@"):
        return {"valueFrom": {"configMapKeyRef": {"name": value[1:], "key": "a"}}}
    return {"value": value} if value else {"$patch": "delete"}


def _env_value(variable: Json) -> str | None:
    return "@" + variable["valueFrom"]["configMapKeyRef"]["name"] if "valueFrom" in variable else variable.get("value")


Kind = ConfigMap | Deployment
