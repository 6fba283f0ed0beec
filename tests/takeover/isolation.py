"""A network namespace that has only loopback, which Argo CD needs because its metrics port binds every address."""

import os
import socket
import subprocess
import sys

import click

from gitsync.tools import programs

_GITSYNCS_OWN = ("etcd", "kube-apiserver", "kubectl", "helm", "helm4", "kustomize")
_ISOLATE = ("unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh")


def isolate(*needed: programs.Program) -> None:
    """Starts this command again in such a namespace, unless it is in one. The programs are fetched first."""
    if is_isolated():
        return
    for program in (*needed, *(programs.PROGRAMS[name] for name in _GITSYNCS_OWN)):
        programs.cached(program)
    if subprocess.run(["env", *_ISOLATE, "true"], check=False).returncode:
        raise click.ClickException("cannot make a network namespace; that needs unshare, ip and user namespaces")
    os.execvp(_ISOLATE[0], [*_ISOLATE, sys.executable, *sys.orig_argv[1:]])


def is_isolated() -> bool:
    return not any(name != "lo" and _is_up(name) for _, name in socket.if_nameindex())


def _is_up(interface: str) -> bool:
    """Some kernels give every namespace a few tunnel devices, which are down."""
    return bool(subprocess.check_output(["ip", "link", "show", "dev", interface, "up"]))
