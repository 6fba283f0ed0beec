"""How a dashboard is set up."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from gitsync.model.errors import UsageError
from gitsync.web.address import is_loopback, parse_address


@dataclass(frozen=True)
class Provider:
    """An OpenID Connect provider, and how its tokens map to Kubernetes users."""

    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    username_claim: str = "email"
    groups_claim: str = "groups"
    username_prefix: str = ""
    groups_prefix: str = ""

    def __post_init__(self) -> None:
        try:
            url = urlsplit(self.issuer)
            is_safe = url.scheme == "https" or (url.scheme == "http" and is_loopback(url.hostname or ""))
            is_valid = is_safe and url.hostname and url.port != 0 and not (url.username or url.query or url.fragment)
        except ValueError:
            is_valid = False
        if not is_valid:
            raise UsageError("--oidc-issuer must be an https:// URL, like https://login.example.com")


@dataclass(frozen=True)
class Admission:
    """Who is let in, and whether they may act."""

    allows_actions: bool = False
    provider: Provider | None = None

    def is_open_to_others(self, address: str) -> bool:
        return not (self.provider or is_loopback(parse_address(address)[0]))

    def check(self, address: str) -> None:
        if self.is_open_to_others(address) and self.allows_actions:
            raise UsageError(
                f"other machines can reach {address}, so --allow-actions needs sign-in there: give --oidc-issuer, "
                "--oidc-client-id and --oidc-client-secret-file, or listen on 127.0.0.1"
            )


@dataclass(frozen=True)
class Settings:
    address: str
    namespace: str  # empty for all
    trusted_namespace: str
    flags: Mapping[str, tuple[str, ...]]  # by context; they end each suggested command, so that it acts on that cluster
    admission: Admission = field(default_factory=Admission)
    is_controller: bool = False  # its credentials are then nobody's own
