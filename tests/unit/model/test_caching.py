import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gitsync
from gitsync.model.caching import cached_property


def test_an_instance_that_waits_for_its_value_holds_up_no_other():
    both = threading.Barrier(2, timeout=60)

    class Pass:
        @cached_property
        def place(self):
            return both.wait()

    passes = [Pass(), Pass()]
    with ThreadPoolExecutor(2) as pool:
        places = list(pool.map(lambda each: each.place, passes))
    assert sorted(places) == [0, 1] and [each.place for each in passes] == places


def test_no_package_that_waits_during_a_pass_uses_the_one_from_functools():
    root = Path(gitsync.__file__).parent
    files = (
        file for name in ("engine", "plan", "merge", "render", "operations") for file in (root / name).rglob("*.py")
    )
    assert not [file for file in files if re.search(r"functools\b.*\bcached_property", file.read_text())]
