"""Running a git that talks to a remote, with its credentials, and explaining why it failed."""

import hashlib
from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path

from gitsync.model.errors import GitsyncError
from gitsync.sources.git import cache, confinement, failures
from gitsync.sources.git.auth import GitAuth
from gitsync.sources.git.command import GitOutput, run_git, silence_limit
from gitsync.sources.git.urls import Location

_MOST_REDIRECTS = 5


class Connection:
    def __init__(self, location: Location, auth: GitAuth) -> None:
        self.location = location
        self._auth = auth.for_location(location)
        # It is a hash of the credentials, so no message may show it.
        self.fingerprint = hashlib.sha256(repr((location.address, astuple(self._auth))).encode()).hexdigest()[:32]

    def run(self, repository: Path, command: Sequence[str], *refs: str) -> GitOutput:
        """Redirects that have to be checked are followed here, and not by git."""
        location, folder = self.location, {"GIT_DIR": str(repository)}
        for _ in range(_MOST_REDIRECTS + 1):
            result = self._connect_to(location, command, refs, folder)
            if not (result.status and self._auth.checks_redirects and confinement.was_redirected(result.stderr)):
                break
            trace = self._connect_to(location, ["ls-remote"], ["HEAD"], folder | confinement.TRACE_HEADERS).stderr
            if not (target := confinement.redirect_target(location, trace)):
                break
            hosts = self._auth.redirect_hosts
            if hosts is not None and not {target.host, target.authority} & {*hosts, self.location.authority}:
                raise GitsyncError(f"{location.address} redirects to {target.authority}, which is not in reviewHosts")
            location = target
        return result

    def _connect_to(
        self, location: Location, command: Sequence[str], refs: Sequence[str], variables: dict[str, str]
    ) -> GitOutput:
        same_server = (location.scheme, location.authority) == (self.location.scheme, self.location.authority)
        auth = self._auth if same_server else self._auth.without_login()

        def attempt(login: GitAuth) -> GitOutput:
            with login.environment(location) as environment:
                try:
                    result = run_git(
                        [*command, "--", location.address, *refs], environment | variables, silence=silence_limit()
                    )
                except GitsyncError as error:
                    raise GitsyncError(f"cannot reach {self.location.address}: {error}", reason=error.reason) from None
            return result if login is auth else result._replace(stderr=login.scrubbed(result.stderr))

        result = attempt(login := auth.with_app_token(self.location))
        is_refused = login is not auth and result.status and failures.is_denied(result.stderr)
        if is_refused and auth.replace_app_token(self.location, login.password):
            return attempt(auth.with_app_token(self.location))
        return result

    def explained(self, stderr: str) -> str:
        return failures.summary(self._auth.scrubbed(stderr).replace(self.fingerprint, "MIRROR"))

    def failure(self, doing: str, stderr: str) -> GitsyncError:
        reason, remedy = failures.remote_fault(stderr) or ("GitUnreachable", "")
        if failures.is_disk_full(stderr):
            remedy = cache.REMEDY
        elif self._auth.app and failures.is_denied(stderr):
            remedy = "check that the GitHub App is installed on this repository, with the permission Contents"
        message = f"cannot {doing} {self.location.address}: {self.explained(stderr)}"
        return GitsyncError(f"{message}; {remedy}" if remedy else message, reason=reason)
