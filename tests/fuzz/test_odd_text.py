"""Texts made of each format's own marks."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.mutations import made_of
from support.text_parsers import PARSERS

from truemem.errors import TrueMemError


@pytest.mark.parametrize("name", PARSERS)
@given(data=st.data())
def test_any_text_gives_a_result_or_a_message(name, data):
    parse, marks = PARSERS[name]
    with suppress(TrueMemError):
        parse(data.draw(made_of(*marks, most=25)))
