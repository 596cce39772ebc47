import numpy as np
import pytest
from frontend.agreement import same

import surefold as sf
from corpus.recursive import EXAMPLES


@pytest.mark.filterwarnings("error::surefold.SerialWarning")
@pytest.mark.parametrize("function", EXAMPLES, ids=lambda function: function.__name__)
def test_agrees_with_python_on_both_devices(function):
    def outcome(run):
        arguments = EXAMPLES[function](np.random.default_rng(2718))
        return run(*arguments), arguments

    with sf.options(workers=3, chunk_size=2):
        for device in ("cpu", "python"):
            same(outcome(sf.kernel(function, device=device)), outcome(function))
