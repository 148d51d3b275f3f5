"""A text in any of the fifteen languages, as markers and terms that no longer depend on the language."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

from truemem.compare.lexicon import LanguageWords, Marker, Meaning, Role, fold, key_of, language, roles, word_class

_LATIN = ("it", "es", "fr", "de", "pt", "nl", "pl", "tr")
_SCRIPTS = (
    ("ja", "\u3041", "\u30ff"),
    ("ko", "\uac00", "\ud7a3"),
    ("zh", "\u3400", "\u9fff"),
    ("ru", "\u0410", "\u044f"),
    ("ar", "\u0621", "\u064a"),
    ("hi", "\u0900", "\u097f"),
)
# A run of letters and digits with the punctuation inside it; a run of another script; or one sign.
_PIECE = re.compile(
    r"(?:--|__|[~.]{0,2}/|[.$@_])?[A-Za-z0-9]++(?:(?:[._/@=\\-]++|:/*+|,(?=[0-9]{3}\b))[A-Za-z0-9]++)*+(?:\+\+|#|/)?"
    r"|[^\x00-\x7f]++|[<>!=]=|[-=]>|(?<= )-(?= )|(?<=\s)-(?=[0-9])|[,;:.!?%\n<>=(]"
)
_NON_ASCII_PIECE = (
    r"[、，،؛。।؟—–→≤≥]|[\u3041-\u30fa\u30fc\u3005\u3400-\u9fff]+|[\w\u0900-\u0963]+|[^\w\s«»“”„‘「」『』・]"
)
_CONTRACTION = re.compile(r"(?i)(?<=[a-z])'(?:(t|m|ve)|s|re|ll|d)\b")
_NUMBER = re.compile(r"([a-z]*?)([0-9]+(?:[.:,][0-9]+)*)(?:\.x)?([a-z]*)")
_SIGNS: dict[str, Marker] = {
    **dict.fromkeys(",、，،(-—–", Marker.COMMA),
    **dict.fromkeys(";.!\n؛。।", Marker.STOP),
    **dict.fromkeys("?؟", Marker.QUESTION),
    **dict.fromkeys((":", "=", "=="), Marker.IS),
    **dict.fromkeys(("->", "=>", "→"), Marker.TO),
    **dict.fromkeys(("<", "<=", "≤"), Marker.MOST),
    **dict.fromkeys((">=", "≥"), Marker.LEAST),
    ">": Marker.OVER,
    "!=": Marker.NOT,
}
_BEFORE_A_NAME = frozenset(
    {Marker.USE, Marker.IN, Marker.WITH, Marker.FROM, Marker.INSTEAD, Marker.OVER, Marker.PREFER, Marker.REPLACE}
)
_UNIT_LETTERS = {"s": "second", "m": "minute", "min": "minute", "h": "hour", "d": "day", "x": "time", "k": "thousand"}
_AFTER_THE_TYPE_ANY = ("type", "types", "in", "is", "as", "for", "or", "anywhere", "unless")
_AFTER_THE_KEYWORD_LET = ("over", "to", "instead", "rather", "or", "and", "for", "in", "is", "not")
_LONGEST_PHRASE = 4
_LONGEST_UNSPACED_WORD = 9


class Form(Enum):
    WORD = auto()
    NAME = auto()  # a capitalised or foreign word that no list holds
    TOOL = auto()
    LITERAL = auto()  # a path, address or identifier
    NUMBER = auto()
    LABEL = auto()  # a number that says which one is meant


@dataclass(slots=True, eq=False)
class Term:
    key: str
    form: Form
    text: str = ""
    roles: tuple[Role, ...] = ()
    unit: str = ""
    recurs: bool = False  # "every 5 minutes"
    lead: Marker | None = None  # the marker that opens its phrase
    side: Marker | None = None  # BEFORE, AFTER or THAN, if one came earlier in the clause
    modifies: "Term | None" = None  # the term straight after it


Token = Marker | Term


def tokens(text: str, spoken: LanguageWords | None = None) -> tuple[list[Token], LanguageWords]:
    is_plain, text = text.isascii(), fold(text)
    pieces = _pieces(_CONTRACTION.sub(lambda match: match[1] or "", text))
    spoken = spoken or _language_of(text, pieces, is_plain=is_plain)
    if spoken.code != "en" and "'" in text:
        pieces = _pieces(text)
    pieces = [part for piece in pieces for part in _parts(piece, spoken)]
    lower = [piece.casefold() for piece in pieces]
    found: list[Token] = []
    position = 0
    while position < len(pieces):
        word, length = _phrase(lower, position, spoken)
        starts = position == 0 or lower[position - 1] in _SIGNS
        position += length
        following = lower[position] if position < len(lower) else "."
        if word == "-" and following[0].isdigit():
            found.append(Term("minus", Form.WORD))
        elif word == "let" and (following in _SIGNS or following in _AFTER_THE_KEYWORD_LET):
            found.append(Term(word, Form.NAME, word))
        elif (
            word == "go"
            and following in _SIGNS
            and lower[position - 3 : position - 1] in (["has", "to"], ["have", "to"])
        ):
            found.append(Marker.DROP)
        elif word == "min" and lower[max(position - 2, 0)].isdigit():
            found.append(_word("minute"))
        elif word == "any" and (following in _SIGNS or following in _AFTER_THE_TYPE_ANY or spoken.code != "en"):
            found.append(Term(word, Form.NAME, word))
        elif following[0].isdigit() and spoken.code == "en" and key_of(word) in word_class("label"):
            # Even a word that is otherwise passed over: "note 4".
            found.append(_word(word))
        elif word in _SIGNS:
            found.append(_SIGNS[word])
        else:
            capital = pieces[position - length][0].isupper()
            is_marked = capital and (not starts or spoken.code != "en" or following in ("is", "handles", "runs"))
            if _is_name(word, is_marked, found, following, spoken):
                found.append(_listed(word))
            else:
                found += _read(word, capital and not starts and spoken.code != "de", spoken)
            if _ends_in_negation(word, following, spoken):
                found.append(Marker.NOT)
    return found, spoken


def _ends_in_negation(word: str, following: str, spoken: LanguageWords) -> bool:
    """A short ending negates only the last word of a clause, since Turkish nouns end in "ma" too."""
    endings = spoken.lists.get("NOT_ENDING", ())
    if not word.endswith(endings) or (word.isascii() and len(word) <= 4):
        return False
    is_last = following in _SIGNS or following in ("lutfen", "artik", "sakin")
    return is_last or any(len(ending) > 4 and word.endswith(ending) for ending in endings)


def _pieces(text: str) -> list[str]:
    pieces: list[str] = _PIECE.findall(text)
    if text.isascii():
        return pieces
    return [part for piece in pieces for part in ([piece] if piece.isascii() else re.findall(_NON_ASCII_PIECE, piece))]


def _language_of(text: str, pieces: list[str], *, is_plain: bool) -> LanguageWords:
    if not text.isascii():
        letters = set(text)
        for code, first, last in _SCRIPTS:
            if any(first <= letter <= last for letter in letters):
                return language(code)
    english = language("en")
    words = [piece.lower() for piece in pieces if piece.isalpha() and piece.lower() not in roles().names]
    score = sum(word in english.words for word in words)
    if is_plain and (score * 2 > len(words) or not set(words).isdisjoint(english.lists["TELLTALE"])):
        return english
    votes = [code for word in words for code in _speakers(word)]
    best = max(_LATIN, key=votes.count)
    # An accent breaks a tie.
    return language(best) if votes and votes.count(best) + (not is_plain) > score else english


@lru_cache(maxsize=8192)
def _speakers(word: str) -> tuple[str, ...]:
    """The languages that know a word. One that only translates to itself, like "test", tells nothing."""
    return tuple(
        code
        for code in _LATIN
        if (meanings := language(code).look_up(word))
        and not (isinstance(meanings[0], str) and key_of(meanings[0]) == key_of(word))
        and (word in language(code).words or word not in language("en").words)
    )


def _parts(piece: str, spoken: LanguageWords) -> Iterator[str]:
    """The words in a piece: of a compound, of a number with its unit, or of a script that joins them."""
    if not piece.isascii():
        yield from _unspaced(piece, spoken) if spoken.code in ("ja", "zh") else _without_affixes(piece, spoken)
    elif piece.isalpha() or piece in _SIGNS or piece.lower() in roles().names:
        yield piece
    elif re.fullmatch(r"[A-Za-z0-9]+(?:-[A-Za-z]+)+", piece):
        yield from piece.split("-")
    elif (match := _NUMBER.fullmatch(piece.lower())) and (match[1] in ("", "v") or match[1] in roles().names):
        unit = _UNIT_LETTERS.get(match[3], match[3])
        yield from filter(None, ("version" if match[1] == "v" else match[1], match[2], unit))
    else:
        yield piece


def _unspaced(run: str, spoken: LanguageWords) -> Iterator[str]:
    """Listed words, whole runs of katakana, and single characters otherwise."""
    position = 0
    while position < len(run):
        katakana = re.match("[\u30a1-\u30fc]*", run[position:])
        end = position + max(katakana.end() if katakana else 0, 1)
        for stop in range(min(position + _LONGEST_UNSPACED_WORD, len(run)), position + 1, -1):
            if run[position:stop] in spoken.words:
                end = stop
                break
        yield run[position:end]
        position = end


def _without_affixes(word: str, spoken: LanguageWords) -> Iterator[str]:
    if word not in spoken.words and word not in spoken.phrase_starts:
        for ending in spoken.lists.get("ENDING", ()):
            if word.endswith(ending) and word != ending:
                root = word.removesuffix(ending)
                if spoken.look_up(root) or not spoken.look_up(word):
                    yield from (root, ending)
                    return
        for beginning in spoken.lists.get("BEGINNING", ()):
            root = word.removeprefix(beginning)
            if root != word and (spoken.look_up(root) or (len(beginning) > 1 and len(root) > 2)):
                yield from (beginning, root)
                return
    yield word


def _phrase(words: list[str], start: int, spoken: LanguageWords) -> tuple[str, int]:
    """The longest listed phrase that starts here, or else the word."""
    first, english, table = words[start], language("en"), roles()
    if first in spoken.phrase_starts or first in table.phrase_starts or first in english.phrase_starts:
        for length in range(min(_LONGEST_PHRASE, len(words) - start), 1, -1):
            phrase = "_".join(words[start : start + length])
            if phrase in spoken.words or phrase in table.names or phrase in english.words:
                return phrase, length
    return first, 1


def _is_name(word: str, capital: bool, before: list[Token], following: str, spoken: LanguageWords) -> bool:
    table = roles()
    if word not in table.names:
        return False
    if word not in table.ambiguous:
        return word not in spoken.words or spoken.code == "en"
    if capital or spoken.code != "en":
        return capital or word not in spoken.words
    markers = [token for token in before if isinstance(token, Marker)]
    previous = before[-1] if before and isinstance(before[-1], Marker) else None
    is_introduced = previous in _BEFORE_A_NAME or (previous is Marker.TO and Marker.MOVE in markers)
    return is_introduced and (following in _SIGNS or following in spoken.words or following in spoken.phrase_starts)


def _listed(name: str) -> Term:
    key = roles().names[name]
    return Term(key, Form.TOOL if key[0] == "=" else Form.WORD, name, roles().of[key])


def _read(word: str, capital: bool, spoken: LanguageWords) -> Iterator[Token]:
    meanings = spoken.look_up(word) or _borrowed(word, spoken)
    if meanings:
        yield from (meaning if isinstance(meaning, Marker) else _word(meaning) for meaning in meanings)
    elif word == "%":
        yield _word("percent")
    elif word[0].isdigit() and re.fullmatch(r"[0-9]+(?:[.:,][0-9]+)*", word):
        yield Term(word.replace(",", ""), Form.NUMBER, word)
    elif word.isascii() and not word.isalpha():
        yield Term(word.rstrip("/"), Form.LITERAL, word)
    elif len(word) == 1 and "\u3041" <= word <= "\u309f":
        yield Marker.FILLER
    elif spoken.code == "pl" and (name := _inflected_tool(word)):
        yield _listed(name)
    else:
        term = _word(word)
        if not term.roles and (capital or (word.isascii() and spoken.code not in ("en", *_LATIN))):
            term.form = Form.NAME
        yield term


def _borrowed(word: str, spoken: LanguageWords) -> tuple[Meaning, ...]:
    """English inside another language: its words and phrases, and of its short markers only the negations."""
    meanings = language("en").words.get(word, ())
    is_safe = len(word) > 4 or Marker.NOT in meanings or spoken.code not in _LATIN
    return meanings if is_safe else tuple(meaning for meaning in meanings if isinstance(meaning, str))


def _inflected_tool(word: str) -> str | None:
    return next((word[:-cut] for cut in (1, 2) if len(word) - cut > 3 and word[:-cut] in roles().names), None)


def _word(word: str) -> Term:
    if word.isascii() and word.isdigit():
        return Term(word, Form.NUMBER, word)
    key = key_of(word)
    return Term(key, Form.WORD, word, roles().of.get(key, ()))
