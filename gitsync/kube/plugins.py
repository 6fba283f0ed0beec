"""Exec plugins and auth providers, run by the `kubernetes` library. Imported only for a user who has one."""

import math
import os
import threading
import time
from concurrent.futures import Future
from pathlib import Path

from kubernetes.client import Configuration
from kubernetes.config import ConfigException
from kubernetes.config.exec_provider import ExecProvider
from kubernetes.config.kube_config import ConfigNode, KubeConfigLoader, KubeConfigMerger

from gitsync.kube.credentials import Proof
from gitsync.kube.errors import BadKubeconfig
from gitsync.kube.kubeconfig import Context
from gitsync.model.jsondata import clone
from gitsync.model.times import parse_timestamp

_DEADLINE = 120.0  # a person may have to log in with a browser
_EARLY = 10.0
_PROVIDER_SECONDS = 60.0


class Plugin:
    """Keeps a plugin's answer until it expires or is refused. Used by one thread at a time."""

    def __init__(self) -> None:
        self._proof: Proof | None = None
        self._running: Future[Proof] | None = None

    def proof(self, context: Context, *, refused: bool) -> Proof:
        if self._proof and not refused and time.time() < self._proof.expires:
            return self._proof
        # The library sets no deadline. A run that outlasts ours is awaited again, so that runs do not pile up.
        if self._running is None or self._running.done():
            self._running = Future()
            threading.Thread(target=_run, args=(context, self._running), name="kube-login", daemon=True).start()
        try:
            self._proof = self._running.result(_DEADLINE)
        except TimeoutError:
            raise _failure(context, f"it gave no answer in {_DEADLINE:.0f} s") from None
        return self._proof


def _run(context: Context, result: Future[Proof]) -> None:
    try:
        result.set_result(_exec(context) if context.user.get("exec") else _auth_provider(context))
    except ConfigException as error:
        result.set_exception(_failure(context, str(error).removeprefix("exec: ")))
    except OSError as error:
        hint = (context.user.get("exec") or {}).get("installHint") or ""
        result.set_exception(_failure(context, f"{error.filename}: {error.strerror}. {hint}".strip(". \n")))
    except Exception as error:  # its text could quote a token
        result.set_exception(_failure(context, f"its settings or its answer are malformed ({type(error).__name__})"))


def _failure(context: Context, cause: str) -> BadKubeconfig:
    return BadKubeconfig(
        f"the credential plugin of {context.origin} failed: {cause}; check that `kubectl auth whoami` works",
        reason="Unauthorized",
    )


def _exec(context: Context) -> Proof:
    settings = dict(context.user["exec"])
    if os.sep in settings.get("command", "") and context.user_file:
        settings["command"] = str(context.user_file.parent / settings["command"])
    status = ExecProvider(ConfigNode("exec", settings), None, ConfigNode("cluster", clone(context.cluster))).run()
    token, certificate = status.get("token"), status.get("clientCertificateData")
    if not token and not certificate:
        raise ConfigException("it gave neither a token nor a certificate")
    expiry = status.get("expirationTimestamp")
    return Proof(
        f"Bearer {token}" if token else "",
        f"{certificate}\n{status['clientKeyData']}".encode() if certificate else b"",
        parse_timestamp(expiry) - _EARLY if expiry else math.inf,
    )


def _auth_provider(context: Context) -> Proof:
    """A refresh token may work only once, so its successor is saved in the kubeconfig, as kubectl does."""
    file = KubeConfigMerger(str(context.user_file or Path()))
    config = {
        "users": file.config.value["users"],
        "clusters": [{"name": "ours", "cluster": {"server": "http://unused"}}],
        "contexts": [{"name": "ours", "context": {"cluster": "ours", "user": context.user_name}}],
    }
    configuration = Configuration()
    KubeConfigLoader(config, "ours", config_persister=file.save_changes).load_and_set(configuration)
    if "BearerToken" not in configuration.api_key:
        raise ConfigException("its auth-provider gave no token")
    return Proof(configuration.api_key["BearerToken"], expires=time.time() + _PROVIDER_SECONDS)
