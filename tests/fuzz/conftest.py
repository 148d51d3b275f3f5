import random

import pytest


@pytest.fixture
def some(request):
    """Picks a few cases, always the same ones. With --long it takes them all."""

    def pick(cases, count):
        cases = list(cases)
        return cases if request.config.getoption("--long") else random.Random(0).sample(cases, min(count, len(cases)))

    return pick
