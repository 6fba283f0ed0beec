import random

import pytest

from gitsync.model.errors import GitsyncError
from gitsync.render.cel import Runaway, compile_error, evaluate
from gitsync.render.expressions.syntax import Expression, split

OBJECT = {"secret": "Marker123", "numbers": list(range(200)), "map": dict.fromkeys("hgfedcba", 1)}


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("${HOME} and }} stay", ["${HOME} and }} stay"]),
        ("a${{b}}c${{ d }}", ["a", Expression("b"), "c", Expression("d")]),
        ("$${{ a }}", ["${{", " a }}"]),
        ('${{ \'}}\' + "\\"}}" }}', [Expression('\'}}\' + "\\"}}"')]),
        ("${{ r'\\' }}'", [Expression("r'\\'"), "'"]),
        ("${{ '''a'}}''' }}", [Expression("'''a'}}'''")]),
        ("${{{'a': {'b': 1}}}}}", [Expression("{'a': {'b': 1}}"), "}"]),
        ("${{ a // it's a comment\n }}", [Expression("a // it's a comment")]),
    ],
)
def test_an_expression_ends_at_the_first_closing_outside_its_strings_and_maps(text, parts):
    assert split(text) == parts


def test_random_text_gives_parts_or_a_clear_error_and_escaping_it_gives_it_back():
    pieces = [
        "${{",
        "}}",
        "$${{",
        "$",
        "{",
        "}",
        "'",
        '"',
        "'''",
        '"""',
        "r",
        "\\",
        "//",
        "\n",
        " ",
        "1",
        "+",
        "é",
        "\0",
    ]
    chance = random.Random(7)
    for _ in range(20_000):
        text = "".join(chance.choices(pieces, k=chance.randrange(12)))
        assert "".join(split(text.replace("${{", "$${{"))) == text
        try:
            for part in split(text):
                if isinstance(part, Expression):
                    evaluate(part.text, {})
        except GitsyncError as error:
            assert str(error)


@pytest.mark.parametrize("unit", ["'''", '"\\', "{", "//", "r'"])
def test_a_megabyte_that_is_never_closed_is_refused(unit):
    with pytest.raises(GitsyncError, match="never closed"):
        split("${{" + unit * 300_000)


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("b64enc('é') + b64dec('YQ==')", "w6k=a"),
        ("b64enc(b64dec('AP8A'))", "AP8A"),
        ("toJson({'b': [1, null], 'a': 1.5})", '{"a":1.5,"b":[1,null]}'),
        ("fromJson('{\"a\": 2}').a + 1", 3),
        ("toYaml({'b': 'yes', 'a': [1]})", 'a:\n  - 1\nb: "yes"\n'),
        ("dockerconfig('r', 'u', 'p')", '{"auths":{"r":{"auth":"dTpw","password":"p","username":"u"}}}'),
        ("object.map.map(key, key).join('')", "abcdefgh"),
        ("object.?absent.orValue(duration('90s'))", "90s"),
        ("object.numbers.exists(n, n == 199)", True),
    ],
)
def test_helpers_give_the_same_value_in_every_process(expression, value):
    assert evaluate(expression, {"object": OBJECT}) == value


@pytest.mark.parametrize(
    "expression",
    [
        "object[object.secret]",
        "'a'.matches(object.secret + '(')",
        "('%' + object.secret).format([1])",
        "int(object.secret)",
        "fromJson(object.secret)",
        "b64dec(object.secret)",
        "timestamp(0).getHours(object.secret)",
    ],
)
def test_an_error_holds_no_value(expression):
    with pytest.raises(GitsyncError) as raised:
        evaluate(expression, {"object": OBJECT})
    assert "arker" not in str(raised.value)


def test_a_runaway_is_stopped_and_the_next_expression_works():
    with pytest.raises(Runaway):
        evaluate("['aaaaaaaaaa']" + ".map(a, a+a+a+a+a+a+a+a+a+a)" * 12, {})
    with pytest.raises(Runaway):
        evaluate("[[1]]" + ".map(a, [a,a,a,a,a,a,a,a])" * 12, {})
    with pytest.raises(GitsyncError, match="loops more than"):
        evaluate("object.numbers.all(a, object.numbers.all(b, true))", {"object": OBJECT})
    assert evaluate("[1, 2].map(a, a * 2)", {}) == [2, 4]


def test_compile_errors_name_the_mistake():
    assert compile_error("object.a == 1", ["object"]) == ""
    assert compile_error("objekt.a", ["object"]) == "undeclared reference to 'objekt.a'"
    assert "secret" in compile_error("secret('a/b', 'c')", [])
    assert "longer than" in compile_error("1+" * 6000 + "1", [])
