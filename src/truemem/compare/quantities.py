"""Numbers: joined with their units, and told apart as values ("port 80") or labels ("rule 4")."""

from functools import cache

from truemem.compare.lexicon import Marker, key_of, word_class
from truemem.compare.tokens import Form, Term, Token

DURATION = "duration"
_DAY = 86400
_SECONDS = {"ms": 0.001, "second": 1, "minute": 60, "hour": 3600, "day": _DAY, "week": 7 * _DAY, "month": 30 * _DAY}
_KILOBYTES = {"kb": 1, "mb": 2**10, "gb": 2**20, "tb": 2**30}
_PERIODS = {"hourly": "hour", "daily": "day", "weekly": "week", "monthly": "month", "yearly": "year"}
_HALVES_OF_DAY = {"am": 0, "pm": 12}


def with_quantities(tokens: list[Token]) -> list[Token]:
    """The tokens, with each quantity as one term whose key is the same however it was written."""
    found: list[Token] = []
    position = 0
    while position < len(tokens):
        token = tokens[position]
        position += 1
        if isinstance(token, Term):
            previous = found[-1] if found else None
            following = tokens[position] if position < len(tokens) else None
            if token.form is Form.NUMBER:
                token.recurs = previous is Marker.EACH
                position += _settle(token, previous, following, tokens[position + 1 : position + 2])
            elif token.text == "long" and any(isinstance(one, Term) and one.form is Form.NUMBER for one in found[-2:]):
                # "Two weeks long"
                continue
            elif token.text in _PERIODS:
                token = _period(key_of(_PERIODS[token.text]))
            elif previous is Marker.EACH and token.key in _units():
                token = _period(token.key)
            elif token.text == "nightly":
                token = Term("nightly", Form.NUMBER, unit=DURATION, recurs=True)
        found.append(token)
    return found


def _settle(number: Term, previous: Token | None, following: Token | None, beyond: list[Token]) -> bool:
    """Give a number its unit or make it a label. True if that used up the following token."""
    before = previous if isinstance(previous, Term) else None
    after = following if isinstance(following, Term) else None
    is_plain = number.key.replace(".", "", 1).isdigit()
    if after and after.key in _units() and is_plain:
        number.unit, size = _units()[after.key]
        number.key = f"{float(number.key) * size:.12g} {number.unit}"
        return True
    if ":" in number.key or (after and after.text in _HALVES_OF_DAY):
        hour, _, minute = number.key.partition(":")
        half = _HALVES_OF_DAY.get(after.text) if after else None
        if hour.isdigit() and len(hour) <= 2:
            number.key = f"{int(hour) if half is None else int(hour) % 12 + half}:{minute or '00'}"
            number.unit = "clock"
            return half is not None
    # In "writer 3 line 17", the lines are not being counted.
    is_numbered = any(isinstance(token, Term) and token.form is Form.NUMBER for token in beyond)
    is_counting = after is not None and after.key in word_class("counted") and not is_numbered
    if before and before.form is Form.TOOL:
        number.unit = "" if is_counting else before.key
    elif before and before.key not in word_class("measure") and "." not in number.key and not is_counting:
        number.form = Form.LABEL
        number.key = f"{before.key} {number.key}"
    elif before and before.key in word_class("label") and after and after.key in word_class("label"):
        number.form = Form.LABEL
    return False


def _period(unit_key: str) -> Term:
    unit, size = _units()[unit_key]
    return Term(f"{size:.12g} {unit}", Form.NUMBER, unit=unit, recurs=True)


@cache
def _units() -> dict[str, tuple[str, float]]:
    return {
        **{key_of(unit): (DURATION, size) for unit, size in {**_SECONDS, "year": 365 * _DAY}.items()},
        **{key_of(unit): ("size", size) for unit, size in _KILOBYTES.items()},
        key_of("percent"): ("percent", 1),
    }
