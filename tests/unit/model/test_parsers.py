"""Whatever is typed, a parser gives a value that prints and parses back, or one clear error."""

import random

import pytest

from gitsync.model.errors import UsageError
from gitsync.model.fields import Item, format_path, get, parse_path
from gitsync.model.ids import ObjectId

PIECES = [
    *'ab.[]"\\=,*/-_:09 \n\0é🚀',
    "name",
    "name=",
    '["',
    '"]',
    "\\u",
    "\\ud800",
    "[0]",
    "[*]",
    "9" * 30,
    "Secret/",
]


def texts(seed, count=20_000):
    rng = random.Random(seed)
    return ("".join(rng.choices(PIECES, k=rng.randint(0, 7))) for _ in range(count))


@pytest.mark.parametrize(
    ("parse", "show", "hint"),
    [(parse_path, format_path, "is not a field path"), (ObjectId.parse, str, "is not an object")],
)
def test_random_text_parses_or_gets_a_clear_error(parse, show, hint):
    parsed = 0
    for text in texts(1):
        try:
            value = parse(text)
        except UsageError as error:
            assert hint in str(error)
        else:
            parsed += 1
            assert parse(show(value)) == value
    assert parsed > 100


def test_any_key_and_any_item_name_survives_printing():
    for text in texts(2, 5000):
        path = (text, Item((("name", text),)), 0)
        assert parse_path(format_path(path)) == path
        assert get({text: [{"name": text}]}, path[:2]) == {"name": text}


@pytest.mark.parametrize("text", ["a." * 100_000, '["' + "\\\\" * 100_000, "[" + "a=b," * 50_000], ids=len)
def test_a_long_broken_path_is_refused(text):
    with pytest.raises(UsageError):
        parse_path(text)
