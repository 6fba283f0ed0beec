import re
from pathlib import Path

import gitsync


def test_no_pattern_repeats_a_group_possessively():
    """Before 3.11.5, as in Debian 12, Python matches those wrongly. An atomic group around the repeat does the same."""
    sources = Path(gitsync.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if re.search(r"(?<!\\)\)[*+?]\+", path.read_text())] == []
