"""A text in any of the fifteen languages, as markers and terms that no longer depend on the language."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum, auto

from truemem.compare.lexicon import LanguageWords, Marker, WordRole, fold, key_of, language, roles, uninflected, units

_LATIN = ("it", "es", "fr", "de", "pt", "nl", "pl", "tr")
# Patterns for other scripts stay as text, so that `re` compiles them only if such text is met.
_SCRIPTS = {"ja": "[ぁ-ヿ]", "ko": "[가-힣]", "zh": "[㐀-鿿]", "ru": "[А-я]", "ar": "[ء-ي]", "hi": "[ऀ-ॿ]"}
_CHUNK = r"`[^`\n]+`|\n|[!-_a-~ß-ɏ]+|(?:[^\W\x00-ɏ]|[ऀ-ॣ])+|[^\s`«»“”„‘「」『』・¿¡]"
_APOSTROPHE = re.compile(r"(?i)(?<=[a-z])'(?:(t)|s|re|ll|d|m|ve)\b")
_NUMBER = re.compile(r"v?(-?[0-9]+(?:[.:,][0-9]+)*)([a-z]*|%)")
_SIGNS = {
    **dict.fromkeys(",、،(-—–", Marker.COMMA),
    **dict.fromkeys(";.!\n؛。।", Marker.STOP),
    **dict.fromkeys("?؟", Marker.QUESTION),
    ":": Marker.COLON,
}
_BEFORE_NAMES = (Marker.USE, Marker.IN, Marker.WITH, Marker.FROM, Marker.INSTEAD, Marker.PREFER, Marker.OVER, Marker.IS)
_LONGEST_PHRASE = 4
_LONGEST_UNSPACED_WORD = 9


class Form(StrEnum):
    WORD = auto()
    NAME = auto()  # a capitalised or foreign word that no list holds
    TOOL = auto()
    LITERAL = auto()  # a path, identifier, flag or operator
    NUMBER = auto()


@dataclass(slots=True, eq=False)
class Token:
    """A marker, or else a term."""

    text: str
    #: The same for the inflections of a word. Repeats go by this.
    word: str
    #: The same for its synonyms and translations too. Conflicts go by this.
    key: str
    marker: Marker | None = None
    form: Form = Form.WORD
    roles: tuple[WordRole, ...] = ()
    #: What a number measures, if it has a unit.
    measure: str = ""
    # claims.py sets the rest: the marker that opens its phrase, the terms straight beside it, and whether it is
    # a word like "keep", which another wording of the claim would leave out.
    lead: Marker | None = None
    previous: "Token | None" = None
    following: "Token | None" = None
    is_light: bool = False


def marker_token(marker: Marker, text: str = "") -> Token:
    return Token(text, text, text, marker)


def tokenize(text: str) -> tuple[list[Token], LanguageWords]:
    """The tokens of a text, and the language that it was read in."""
    is_ascii = text.isascii()
    text = _APOSTROPHE.sub(r"\1", fold(text))
    # A dot on its own is a path, as in "git add .".
    chunks = re.findall(_CHUNK, re.sub(r"(?<= )\.(?!\S)", "`.`", text))
    spoken = _language_of(text, is_ascii=is_ascii)
    pieces: list[str] = []
    for chunk in chunks:
        pieces += _pieces(chunk, spoken)
    lower = [piece.casefold().lstrip("`") for piece in pieces]
    tokens: list[Token] = []
    position = 0
    while position < len(pieces):
        word, length = _phrase(lower, position, spoken)
        piece = pieces[position] if length == 1 else word
        position += length
        previous = tokens[-1] if tokens else marker_token(Marker.STOP)
        if not _add_unit(previous, word):
            for token in _read(piece, word, previous, spoken):
                if not (tokens and _add_unit(tokens[-1], token.key)):
                    tokens.append(token)
        if "NOT_ENDING" not in spoken.lists:
            continue
        is_last = (
            position == len(pieces) or pieces[position] in _SIGNS or Marker.FILLER in spoken.look_up(lower[position])
        )
        if _ends_in_negation(word, is_last, spoken):
            tokens.append(marker_token(Marker.NOT))
    return tokens, spoken


def _language_of(text: str, *, is_ascii: bool) -> LanguageWords:
    if not is_ascii:
        for code, letters in _SCRIPTS.items():
            if re.search(letters, text):
                return language(code)
    best = language("en")
    words = [word for word in re.split(r"[\s,.:;!?']+", text.lower()) if word.isalpha()]
    if is_ascii and not set(words).isdisjoint(best.lists["TELLTALE"]):
        return best
    # English wins a tie, unless there is an accent.
    most = sum(word in best.words for word in words) + (0.5 if is_ascii else -0.5)
    for code in _LATIN:
        votes = 0.0
        for word in words:
            for meaning in language(code).look_up(word)[:1]:
                # A noun or a verb tells less than a grammatical word, since English has many of the same.
                votes += 1 if isinstance(meaning, Marker) else 0.5 * (key_of(meaning) != key_of(word))
        if votes > max(most, 0):
            best, most = language(code), votes
    return best


def _pieces(chunk: str, spoken: LanguageWords) -> list[str]:
    """The words and signs in a chunk. A piece that starts with a backtick is a term, whatever it spells."""
    if chunk[0] == "`":
        return [f"`{piece}" for piece in chunk.strip("`").split()]
    if chunk[0] > "ɏ":
        if spoken.code in ("ja", "zh"):
            return list(_unspaced(chunk, spoken))
        return _without_affixes(chunk, spoken)
    if chunk.isalpha() or chunk in _SIGNS:
        return [chunk]
    if not any(map(str.isalnum, chunk)):
        # An operator, and perhaps the sentence's own full stop.
        if chunk[-1] in ".," and len(chunk) > 1 and chunk[:-1] not in ("?", "!", ".", ".."):
            return [f"`{chunk[:-1]}", chunk[-1]]
        return [f"`{chunk}"]
    opened = chunk.lstrip("(\"',")
    core = opened.rstrip(".,;:!?\"'" if "(" in opened else ".,;:!?\"')")
    before = [sign for sign in chunk[: -len(opened)] if sign in _SIGNS]
    after = [sign for sign in opened[len(core) :] if sign in _SIGNS]
    number = _NUMBER.fullmatch(core.lower())
    if number and (not number[2] or number[2] in units()):
        words = [part for part in number.groups() if part]
    elif re.fullmatch(r"\w+(?:'[^\W\d]+)+", core):
        words = core.split("'")
    elif re.fullmatch(r"[^\W_]+(?:-[^\W\d_]+)+", core):
        # The "no" of "no-console" negates nothing.
        words = [f"`{part}" for part in core.split("-")]
    else:
        words = [core]
    return [*before, *words, *after]


def _unspaced(run: str, spoken: LanguageWords) -> Iterator[str]:
    """The words of Chinese or Japanese: listed ones, whole runs of katakana, and single characters otherwise."""
    position = 0
    while position < len(run):
        katakana = re.match("[ァ-ー]+", run[position:])
        end = position + (katakana.end() if katakana else 1)
        for stop in range(min(position + _LONGEST_UNSPACED_WORD, len(run)), position + 1, -1):
            if run[position:stop] in spoken.words:
                end = stop
                break
        yield run[position:end]
        position = end


def _without_affixes(word: str, spoken: LanguageWords) -> list[str]:
    """A word apart from the particle that Korean or Arabic joins to it."""
    if word in spoken.words or word in spoken.phrase_starts:
        return [word]
    for ending in spoken.lists.get("ENDING", ()):
        root = word.removesuffix(ending)
        if root and root != word and (spoken.look_up(root) or not spoken.look_up(word)):
            return [root, ending]
    for beginning in spoken.lists.get("BEGINNING", ()):
        root = word.removeprefix(beginning)
        if root != word and (spoken.look_up(root) or (len(beginning) > 1 and len(root) > 2)):
            return [beginning, root]
    return [word]


def _phrase(words: list[str], start: int, spoken: LanguageWords) -> tuple[str, int]:
    """The longest listed phrase that starts here, or else the word; and how many words that is."""
    if words[start] in spoken.phrase_starts or words[start] in roles().phrase_starts:
        for length in range(min(_LONGEST_PHRASE, len(words) - start), 1, -1):
            phrase = "_".join(words[start : start + length])
            if phrase in spoken.words or phrase in spoken.full_forms or phrase in roles().names:
                return phrase, length
    return words[start], 1


def _read(piece: str, word: str, previous: Token, spoken: LanguageWords) -> list[Token]:
    """The tokens for one piece. `word` is the piece in lower case."""
    if piece in _SIGNS and not (piece.isascii() and previous.marker is Marker.USE and piece not in ".,:\n"):
        return [marker_token(_SIGNS[piece], piece)]
    is_capital = piece.lstrip("`")[:1].isupper() and previous.marker not in (Marker.STOP, Marker.COLON)
    name = _listed_name(word, is_capital, previous, spoken)
    if name and name[0] == "=":
        return [Token(name, name, key_of(name[1:]), None, Form.TOOL, roles().by_key[name])]
    if name:
        return [Token(word, word, name, None, Form.WORD, roles().by_key[name])]
    full_form = spoken.full_forms.get(word, word)
    meanings = spoken.look_up(full_form)
    if meanings and isinstance(meanings[0], Marker):
        # "Plan A" and "the US region" have no filler in them.
        is_initials = is_capital and piece.isupper() and len(piece) <= 2 and meanings[0] in (Marker.FILLER, Marker.IT)
        if piece[0] == "`" or is_initials:
            meanings = ()
    elif len(word) == 1 and "ぁ" <= word <= "ゟ" and not meanings:
        meanings = (Marker.FILLER,)
    tokens = []
    for meaning in meanings:
        if isinstance(meaning, Marker):
            tokens.append(marker_token(meaning, word))
        else:
            tokens.append(_term(full_form, meaning, spoken))
    return tokens or [_unlisted(piece.lstrip("`"), full_form, is_capital, spoken)]


def _listed_name(word: str, is_capital: bool, previous: Token, spoken: LanguageWords) -> str | None:
    """The key that roles.txt gives a word, if it reads as that name here."""
    table = roles()
    if not is_capital and (word in spoken.words or (word in table.ambiguous and previous.marker not in _BEFORE_NAMES)):
        return None
    if word in table.names:
        return table.names[word]
    for ending in spoken.lists.get("NAME_ENDING", ()):
        if word.removesuffix(ending) in table.names:
            return table.names[word.removesuffix(ending)]
    return None


def _term(text: str, english: str, spoken: LanguageWords) -> Token:
    if english.isdigit():
        return Token(english, english, english, None, Form.NUMBER)
    key = key_of(english)
    word = uninflected(text) if spoken.code == "en" else text
    return Token(text, word, key, None, Form.WORD, roles().by_key.get(key, ()))


def _unlisted(piece: str, word: str, is_capital: bool, spoken: LanguageWords) -> Token:
    if not word.isalpha() and re.fullmatch(r"-?[0-9]+(?:[.:,][0-9]+)*", word):
        digits = re.sub(r",(?=[0-9]{3}\b)", "", word)
        return Token(digits, digits, digits, None, Form.NUMBER, measure="clock" if ":" in word else "")
    if not word.isalpha() and word.isascii() and word == piece.casefold():
        # -d and -D are two flags.
        literal = piece if piece.startswith("-") else word
        return Token(literal, literal, literal, None, Form.LITERAL)
    token = _term(word, word, spoken)
    is_borrowed = word.isascii() and spoken.code in _SCRIPTS
    if not token.roles and (is_borrowed or (is_capital and spoken.code != "de")):
        token.form = Form.NAME
    return token


def _add_unit(number: Token, name: str) -> bool:
    """Join a number and its unit, so that "60s" and "one minute" have one key. False if they are no such pair."""
    if name not in units() or number.form is not Form.NUMBER or not re.fullmatch(r"[0-9]+(\.[0-9]+)?", number.key):
        return False
    number.measure, size = units()[name]
    number.text = number.word = number.key = f"{float(number.key) * size:.15g} {number.measure}"
    return True


def _ends_in_negation(word: str, is_last: bool, spoken: LanguageWords) -> bool:
    """Whether a word's ending negates. A short one does so only at a clause's end: Turkish nouns end in "ma" too."""
    if word.isascii() and len(word) <= 4:
        return False
    endings = spoken.lists.get("NOT_ENDING", ())
    return any(word.endswith(ending) and (is_last or len(ending) > 4) for ending in endings)
