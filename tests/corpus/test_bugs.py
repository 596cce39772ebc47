import inspect
import re

import pytest

from corpus.bugs import BUGS
from corpus.registry import Program, assert_same


def planted_line(function):
    lines, first = inspect.getsourcelines(function)
    (offset,) = (k for k, line in enumerate(lines) if line.endswith("# bug\n"))
    return first + offset


@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: bug.kernel.__name__)
def test_the_bug_is_caught_and_its_line_is_named(bug):
    if issubclass(bug.caught_by, Warning):
        program = Program(bug.kernel, lambda _: bug.make())
        with pytest.warns(bug.caught_by) as caught:
            in_order = program.outcome(workers=5, chunk_size=3)
        assert_same(in_order, program.outcome(device="python"))
        (report,) = (warning.message for warning in caught)
    else:
        with pytest.raises(bug.caught_by) as raised:
            bug.kernel(*bug.make())
        report = raised.value
    text = "\n".join([str(report), *getattr(report, "__notes__", ())])
    # The quoted source must not be what satisfies the pattern.
    source = [line.strip() for line in inspect.getsource(bug.kernel.py_func).splitlines() if line.strip()]
    words = " ".join(line for line in text.splitlines() if not line.endswith(tuple(source)))
    assert re.search(bug.message, words), text
    assert re.search(rf"(bugs\.py:|line ){planted_line(bug.kernel.py_func)}\b", text), text
