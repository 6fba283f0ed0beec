from gitsync.model.report import Difference
from gitsync.web.panes import Line, panes


def test_a_long_file_is_folded_to_what_each_side_changed():
    base = "".join(f"line {n}\n" for n in range(1000))
    file = Difference("data.conf", base, base.replace("line 500\n", "ours\n"), base.replace("line 900\n", ""))
    shown = panes(file, ("base", "git", "live"))
    changed = {side: [line.text for line in lines if line.kind == "changed"] for side, lines in shown.items()}
    assert changed == {"base": ["line 500", "line 900"], "git": ["ours"], "live": []}
    assert Line("line 901", "same") in shown["live"]
    assert all(len(lines) < 20 for lines in shown.values())


def test_a_deleted_file_is_absent_beside_all_its_lines():
    shown = panes(Difference("data.conf", git="a\nb\n"), ("git", "live"))
    assert shown == {"git": [Line("a", "changed"), Line("b", "changed")], "live": [Line("(absent)", "remark")]}
