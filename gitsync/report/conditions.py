"""Reading the conditions in an object's status, which may have any shape."""

from gitsync.model.jsondata import Json, dig


def condition_in(status: Json, type: str) -> Json:
    conditions = status.get("conditions")
    found = (c for c in conditions if dig(c, "type") == type) if isinstance(conditions, list) else iter(())
    return next(found, {})


def says(status: Json, type: str, value: str = "True") -> bool:
    return condition_in(status, type).get("status") == value


def why_of(status: Json, type: str) -> str:
    condition = condition_in(status, type)
    return ": ".join(str(condition[key]) for key in ("reason", "message") if condition.get(key)) or f"not {type}"
