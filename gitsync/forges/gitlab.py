"""GitLab, where a pull request is a merge request and a comment is a note."""

from collections.abc import Iterable
from types import MappingProxyType
from urllib.parse import quote

from gitsync.forges.api import ForgeError
from gitsync.forges.base import Comment, CommitStatus, Forge, PullRequest, State
from gitsync.model.jsondata import Json
from gitsync.model.times import parse_timestamp

_STATES = {"pending": "running", "success": "success", "failure": "failed"}
_READ_AS: dict[str, State] = {"success": "success", "failed": "failure"}


class GitLab(Forge):
    name = "GitLab"
    comment_limit = 1_000_000
    _PULLS, _COMMENTS = "/merge_requests", "/merge_requests/{number}/notes"
    _COMMENT, _ANCHOR = _COMMENTS + "/{id}", "#note_{id}"
    _EDIT = "PUT"
    _OPEN = MappingProxyType({"state": "opened", "per_page": 100})
    _CLOSE = MappingProxyType({"state_event": "close"})
    _FIELDS = ("iid", "source_branch", "target_branch", "description")

    def _path_of(self, project: str) -> str:
        return "/projects/" + quote(project, safe="")

    def _account(self) -> str:
        return str(self._api.call("GET", "/user")["id"])

    def _pull_request(self, number: int, pull: Json) -> PullRequest:
        return PullRequest(
            number,
            pull["web_url"],
            pull["state"] == "opened",
            pull["target_branch"],
            pull["sha"] or "",
            f"refs/merge-requests/{number}/head",
            pull["source_project_id"] != pull["target_project_id"],
            pull["state"] == "merged",
            pull.get("description") or "",
        )

    def _find_pull_request(self, branch: str, base: str) -> int | None:
        query = {"state": "opened", "source_branch": branch, "target_branch": base}
        requests = self._api.pages(self._pulls, query)
        return next((each["iid"] for each in requests if each["source_project_id"] == each["target_project_id"]), None)

    def _closed_pulls(self, branch: str, base: str) -> Iterable[Json]:
        for each in self._api.pages(self._pulls, {"state": "all", "source_branch": branch, "target_branch": base}):
            if each["state"] in ("closed", "merged") and each["source_project_id"] == each["target_project_id"]:
                yield each

    def _comments(self, path: str) -> Iterable[Comment]:
        for note in self._api.pages(path, {"per_page": 100, "sort": "asc"}):
            if not note["system"]:
                yield Comment(note["id"], str(note["author"]["id"]), note["body"])

    def _statuses(self, commit: str) -> Iterable[Json]:
        return self._api.pages(f"{self._repo}/repository/commits/{commit}/statuses", {"per_page": 100})

    def _commit_status(self, status: Json) -> tuple[str, CommitStatus]:
        set_at = parse_timestamp(status.get("finished_at") or status["created_at"])
        return status["name"], CommitStatus(_READ_AS.get(status["status"], "pending"), set_at)

    def _set_status(self, commit: str, context: str, state: State, description: str, url: str) -> None:
        status = {"state": _STATES[state], "name": context, "description": description}
        if 0 < len(url) <= 255:
            status["target_url"] = url
        self._post_status(commit, status)

    def end_pending_status(self, commit: str, context: str) -> None:
        """Or that commit's pipeline would run for ever."""
        self._post_status(commit, {"state": "canceled", "name": context, "description": "Replaced by another commit"})

    def _place_of_running(self, commit: str, context: str) -> Json:
        """GitLab puts a status into the commit's newest pipeline, and would leave one in an older pipeline running."""
        query: Json = {"name": context, "per_page": 100}
        with self._reading_answers():
            for each in self._api.pages(f"{self._repo}/repository/commits/{commit}/statuses", query):
                if (each["name"], each["status"]) == (context, "running"):
                    return {key: each[key] for key in ("ref", "pipeline_id") if each.get(key)}
        return {}

    def _post_status(self, commit: str, status: dict[str, str]) -> None:
        place = self._place_of_running(commit, status["name"])
        try:
            self._api.call("POST", f"{self._repo}/statuses/{commit}", status | place)
        except ForgeError as error:
            has_that_state = error.status == 400 and "Cannot transition status" in str(error)
            # A status needs a branch or a pipeline in this project, which a fork's commit may lack.
            has_no_place = error.status == 404 and "References for commit" in str(error)
            if not (has_that_state or has_no_place):
                raise
