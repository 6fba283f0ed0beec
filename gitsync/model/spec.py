"""The Sync object's spec."""

from typing import Literal

from pydantic import Field

from gitsync.model.schema import Duration, Format

NotifyEvent = Literal["failed", "conflict", "edit", "recovered", "release"]


class Notify(Format):
    secret: str
    """A Secret beside the Sync, with `url` and optionally `key` to sign with."""
    format: Literal["slack", "generic"] = "generic"
    """The shape of the message."""
    events: list[NotifyEvent] = ["failed", "conflict", "edit", "recovered", "release"]
    """What to send."""


class SyncSpec(Format):
    repo: str = Field(min_length=1)
    """An HTTPS or SSH URL, or a local path."""
    ref: str = ""
    """A branch, tag, commit or semver:RANGE. Default: the remote's HEAD."""
    path: str = ""
    """The folder to sync. Default: the repository's root."""
    interval: Duration = "15s"
    """How often the controller polls git."""
    git_secret: str = ""
    """A Secret with username and password, or identity and known_hosts; also ca.crt, token and webhook."""
    decryption_secret: str = ""
    """A Secret with age keys for SOPS."""
    chart_secret: str = ""
    """A dockerconfigjson Secret for chart sources."""
    verify_secret: str = ""
    """A Secret with SSH allowed_signers or PGP keys. Unsigned revisions are then refused."""
    target_namespace: str = "default"
    """The namespace of objects that name none."""
    service_account_name: str = ""
    """The ServiceAccount, beside the Sync, to impersonate."""
    prune: bool = True
    """Delete objects that git drops."""
    mode: Literal["apply", "observe"] = "apply"
    """observe reports, and never writes an object."""
    manual: bool = False
    """Only `sync NAME` and `run NAME` act on it. Implied by a local path."""
    suspend: bool = False
    """Run no passes."""
    depends_on: list[str] = []
    """Syncs that must be Ready first."""
    notify: list[Notify] = Field(default=[], max_length=20)
    """Where to send changes of state."""
