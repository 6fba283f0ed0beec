"""The options that `run` and `ui` share."""

import functools
from pathlib import Path
from typing import Any

import click

from gitsync.cli.options import Command, not_empty
from gitsync.model.errors import UsageError
from gitsync.web.settings import Admission, Provider

_NEEDED = ("issuer", "client_id", "client_secret_file")
_OIDC = {
    "issuer": ("URL", "Have everyone sign in with this OpenID Connect provider. RBAC then decides what each may do."),
    "client_id": ("ID", "The dashboard's client id at that provider."),
    "client_secret_file": ("FILE", "A file that holds the client's secret."),
    "username_claim": ("CLAIM", "The claim that gives the Kubernetes user name. Default: email."),
    "groups_claim": ("CLAIM", "The claim that gives the Kubernetes groups. Default: groups."),
    "username_prefix": ("TEXT", "Put before each user name, like oidc:."),
    "groups_prefix": ("TEXT", "Put before each group."),
}


def tls_options(command: Command) -> Command:
    """Passes `tls_cert: str` and `tls_key: str`."""
    renewed = "Serve HTTPS. A changed certificate is picked up."
    command = click.option("--tls-key", metavar="FILE", default="", help="The certificate's key.")(command)
    return click.option("--tls-cert", metavar="FILE", default="", help=renewed)(command)


def dashboard_options(command: Command) -> Command:
    """Passes `admission: Admission`."""

    @functools.wraps(command)
    def wrapper(allow_actions: bool, **options: Any) -> Any:
        given = {name: value for name in _OIDC if (value := options.pop(f"oidc_{name}")) is not None}
        return command(admission=Admission(allow_actions, _provider(given) if given else None), **options)

    decorated: Command = wrapper
    for name, (metavar, help) in reversed(_OIDC.items()):
        decorated = click.option(_flag(name), metavar=metavar, callback=not_empty, help=help)(decorated)
    acts = "Let people sync, resolve, roll back and more from the dashboard. Beyond loopback, that needs sign-in."
    return click.option("--allow-actions", is_flag=True, help=acts)(decorated)


def _flag(name: str) -> str:
    return f"--oidc-{name.replace('_', '-')}"


def _provider(given: dict[str, str]) -> Provider:
    if missing := [_flag(name) for name in _NEEDED if name not in given]:
        raise UsageError(f"sign-in also needs {' and '.join(missing)}")
    file = given.pop("client_secret_file")
    try:
        secret = Path(file).read_text("utf-8-sig").strip()
    except OSError as error:
        raise UsageError(f"cannot read the client secret in {file}: {error.strerror}") from None
    except ValueError:
        secret = ""
    if not secret or not secret.isprintable():
        raise UsageError(f"{file} should hold the client secret alone, as one line of UTF-8")
    return Provider(client_secret=secret, **given)
