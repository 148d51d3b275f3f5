"""Text to search terms, in any of the fifteen languages, in some other scripts, and in identifiers.

A word's terms depend on that word alone, never on a guess at the text's language, so a two-word query and a long
memory agree. Each script has at most one stemmer. The index matches other endings by spelling.
"""

import re
import threading
import unicodedata
import zlib
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path

import Stemmer

MAX_TERM_CHARS = 40
_MAX_CACHED_CHARS = 64

# Patterns for other scripts stay as text, so that `re` compiles them only if such text is met.
_HAN = "\u3005\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U0003134f"
_HIRAGANA = "\u3041-\u309f"
_KATAKANA = "\u30a1-\u30fa\u30fc"
_HANGUL = "\uac00-\ud7a3"
_ARABIC = "\u0621-\u064a\u0671-\u06d3"
# `\w` leaves out the vowel signs of Indian scripts.
_INDIC = "\u0900-\u0963\u0971-\u0dff"
_HEBREW = "\u05d0-\u05ea"
_NIQQUD = "\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7"
# Thai, Lao, Burmese and Khmer, without their digits and punctuation.
_UNSPACED = (
    "\u0e01-\u0e2e\u0e30-\u0e3a\u0e40-\u0e45\u0e47-\u0e4e\u0e81-\u0eae\u0eb0-\u0ec4\u0ec8-\u0ece"
    "\u1000-\u103f\u1780-\u17d3"
)
_RUNS = (
    rf"(?P<han>[{_HAN}]+)|(?P<katakana>[{_KATAKANA}]+)|(?P<hiragana>[{_HIRAGANA}]+)|(?P<hangul>[{_HANGUL}]+)"
    rf"|(?P<unspaced>[{_UNSPACED}]+)|(?P<hebrew>[{_HEBREW}]+)|(?P<arabic>[{_ARABIC}]+)"
    rf"|(?P<other>[{_INDIC}]+"
    rf"|(?:[^\W{_HAN}{_KATAKANA}{_HIRAGANA}{_HANGUL}{_UNSPACED}{_HEBREW}{_INDIC}{_ARABIC}]|['+#])+)"
)
_ACCENTS = (
    f"(?<=[A-Za-z\u0370-\u03ff])[\u0300-\u036f]+|[{_NIQQUD}\u064b-\u065f\u0640\u0670\u093c\u00ad\u200c\u200d]"
    # Some writers put an invisible space between words, and others do not.
    f"|(?<=[{_UNSPACED}])\u200b"
)
_PLAIN_LETTERS = str.maketrans("ıłŁøØđĐёЁ’ىँ٠١٢٣٤٥٦٧٨٩०१२३४५६७८९", "ilLoOdDеЕ'يं01234567890123456789")
_KOREAN_ENDING = (
    "(?:(?<=..)(?:에서는|에서|에게|에는|으로|부터|까지|보다|처럼|입니다|이다|이야|[이가의에로와과도만]"
    "|합니다|했습니다|하세요|해주세요|해줘|해요|했어요?|했다|한다|하[다고는지기면]|해[서야]?|됩니다|된다)|(?<=.)[을를은는])$"
)
# What no word begins with in those scripts: vowels that follow their consonant, and marks.
_CLINGING = "\u0e30-\u0e3a\u0e45\u0e47-\u0e4e\u0eb0-\u0ebd\u0ec8-\u0ece\u102b-\u103e\u17b4-\u17d3"
# A consonant with its vowels and marks, and with any consonant that is stacked under it. No word ends inside one.
_CLUSTER = f"[\u0e40-\u0e44\u0ec0-\u0ec4]?.(?:[\u1039\u17d2].|[{_CLINGING}]){{0,8}}"
# Thai and Lao grammar and politeness, which are cut out of running text, but not from the nouns that end in them.
_UNSPACED_STOP_WORDS = (
    "(?:(?<!บริ|ราย|จัด)การ|(?<!ข้อ)ความ|(?<!พื้น)(?<!แผน)ที่|และ|หรือ|ของ|ได้|ให้|ไม่|เป็น|ต้อง|แล้ว|ด้วย|จาก|กับ"
    "|ก่อน|อย่าง|อะไร|ช่วย|หน่อย|ขอบคุณ|ครับ|ค่ะ|นี้|นั้น"
    f"|ການ|ຄວາມ|ທີ່|ແລະ|ຂອງ|ໄດ້|ໃຫ້|ບໍ່|ເປັນ|ຕ້ອງ|ແລ້ວ|ຈາກ|ກັບ|ຂອບໃຈ|ນີ້)(?![{_CLINGING}])"
)
_SHORT_PIECE, _LONG_PIECE = 2, 5
_PRIVATE_USE = range(0xF0000, 0x10FFFE)
# "And" or "so", a preposition, and the article. A word may itself begin like them, so every such beginning goes.
_ARABIC_ARTICLE = "^(?:[وف]?(?:[بك]?ال|لل)(?=..))+"
_ARABIC_PREFIXES = frozenset(first + second for first in ("", "و", "ف") for second in ("", "ب", "ل", "ك"))
# Number, gender and attached pronouns.
_ARABIC_ENDING = "(?<=...)(?:[اهةيت]|هم|كم|[اوي]ن|نا|وا){1,4}$"
_HEBREW_PREFIXES = frozenset(
    f"{conjunction}{relative}{preposition}{article}"
    for conjunction in ("", "ו")
    for relative in ("", "ש", "כש", "מש", "לכש")
    for preposition in ("", "ב", "ל", "כ", "מ")
    for article in ("", "ה")
)
_HEBREW_STOP_WORDS = frozenset(
    "או אבל אז איך אין אל אם אנחנו אני את אתה בבקשה גם הוא היא הם זאת זה יש כי כל כן לא לי מה עם על רק של תודה".split()  # noqa: SIM905
)

_WORD = re.compile(r"[^\s!-\"$-&(-*,-/:-@\[-^`{-~'+#\x00-\x1f\x7f]+(?:'[A-Za-z]+|\+\+(?!\w)|(?<=\b[CcFf])#)?")
_PART = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_ELISIONS = frozenset({"c", "d", "j", "l", "m", "n", "qu", "s", "t", "all", "dall", "dell", "nell", "sull", "un"})

_STEMMED_SCRIPTS = {"russian": ("а", "я"), "arabic": ("\u0621", "\u064a"), "hindi": ("\u0900", "\u097f")}
# A stemmer keeps state between calls.
_stemming = threading.Lock()
#: A shorter stem, such as "run" for "running", is inside too many other words.
_SHORTEST_STEM = 4
_MAX_FRAGMENTS = 20
_MARKS = re.compile(f"[\u0300-\u036f{_NIQQUD}\u064b-\u065f]")


def terms(text: str) -> list[str]:
    """The content terms of `text`, in order: folded, stemmed, without stop words."""
    return [term for chunk in text.split() for term in chunk_terms(chunk)]


def chunk_terms(chunk: str) -> tuple[str, ...]:
    """The terms of a piece of text that holds no white space."""
    return _cached_terms(chunk) if len(chunk) <= _MAX_CACHED_CHARS else tuple(_chunk_terms(chunk))


@cache
def terms_version() -> str:
    """A digest of all that decides a text's terms. An index that was saved under another must be built again."""
    code = Path(__file__)
    sources = code.read_bytes() + code.with_name("stop_words.txt").read_bytes()
    return f"{zlib.crc32(sources):08x} {Stemmer.version()}"


def is_latin(word: str) -> bool:
    """Whether a word starts in the Latin script. Skipping a word list's other words saves a new process 15 ms."""
    return word < "\u0250"


def read_word_list(path: Path) -> str:
    """The words of one of our lists, without its comment lines."""
    return " ".join(line for line in path.read_text("utf-8").splitlines() if not line.startswith("#"))


@lru_cache(maxsize=16384)
def _cached_terms(chunk: str) -> tuple[str, ...]:
    return tuple(_chunk_terms(chunk))


def _chunk_terms(chunk: str) -> Iterator[str]:
    if chunk.isascii():
        for word in _WORD.findall(chunk):
            yield from _word_terms(word)
        return
    for run in re.finditer(_RUNS, _fold(chunk)):
        yield from _run_terms(run.lastgroup, run[0])


def _run_terms(script: str | None, run: str) -> Iterator[str]:
    """The terms of a run of one script. Hiragana is mostly grammar, and has none."""
    match script:
        case "han":
            for piece in _han_stop_words().split(run):
                yield from _grams(piece, 2)
        case "katakana":
            # Katakana spells sounds, so two characters say too little.
            yield from _grams(run.rstrip("ー"), 3)
        case "hangul":
            yield from _korean_terms(run)
        case "unspaced":
            yield from _unspaced_terms(run)
        case "hebrew":
            yield from _hebrew_terms(run[:MAX_TERM_CHARS])
        case "arabic":
            yield from _arabic_terms(run[:MAX_TERM_CHARS])
        case "other":
            for word in _WORD.findall(run):
                yield from _word_terms(word)


def _word_terms(word: str) -> Iterator[str]:
    """A word's terms. An identifier gives its parts and then itself, so `get_user_id` and "user" find `getUserId`."""
    if "'" in word:
        if word.casefold() in _stop_words():
            return
        before, _, after = word.partition("'")
        word = after if before.casefold() in _ELISIONS else before
    if word.endswith(("+", "#")):
        yield word.casefold()[-MAX_TERM_CHARS:]
        return
    if word.isalpha() and (word.islower() or word.istitle()):
        parts = [word]
    else:
        parts = _PART.findall(word) if word.isascii() else word.split("_")
    if len(parts) > 1:
        # The scraps of "k8s", "v2" or a hash mean nothing alone.
        parts = [*(part for part in parts if len(part) > 1 and not part.isdigit()), "".join(parts)]
    for part in parts:
        lower = part.casefold()[:MAX_TERM_CHARS]
        if lower not in _stop_words() and (len(lower) > 1 or lower.isdigit()):
            yield _search_stem(lower)


def _korean_terms(word: str) -> list[str]:
    root = word if word in _stop_words() else re.sub(_KOREAN_ENDING, "", word)
    return [] if root in _stop_words() else _grams(root, 2)


def _unspaced_terms(text: str) -> Iterator[str]:
    """From each place where a word could begin, a short piece that finds short words and a long one that tells more."""
    for run in re.split(_UNSPACED_STOP_WORDS, text):
        clusters = re.findall(_CLUSTER, run)
        for start in range(len(clusters)):
            piece = ""
            for cluster in clusters[start : start + _LONG_PIECE]:
                was_too_short, piece = len(piece) < _SHORT_PIECE, piece + cluster
                if len(piece) >= _LONG_PIECE:
                    yield piece
                    break
                if was_too_short and len(piece) >= _SHORT_PIECE:
                    yield _weak_term(piece)


def _arabic_terms(word: str) -> Iterator[str]:
    """The word without its article and ending, and what is left of that without each possible prefix.

    Snowball's stemmer guesses at prefixes, and so gives many words another stem when they have the article.
    """
    bare = re.sub(_ARABIC_ARTICLE, "", word)
    if word in _stop_words() or len(bare) < _SHORT_PIECE:
        return
    yield re.sub(_ARABIC_ENDING, "", bare)
    for cut in range(1, len(bare) - _SHORT_PIECE):
        if bare[:cut] in _ARABIC_PREFIXES and bare[cut:] not in _stop_words():
            yield re.sub(_ARABIC_ENDING, "", bare[cut:])


def _hebrew_terms(word: str) -> Iterator[str]:
    """The word, and what is left without each possible prefix. Spelling cannot tell a prefix from a first letter."""
    if word in _HEBREW_STOP_WORDS:
        return
    for cut in range(len(word) - 1):
        rest = word[cut:]
        if word[:cut] in _HEBREW_PREFIXES and rest not in _HEBREW_STOP_WORDS:
            yield rest if len(rest) > _SHORT_PIECE else _weak_term(rest)


def _weak_term(piece: str) -> str:
    """One character that stands for a piece which unrelated texts share by chance.

    Search takes a term of one character for an everyday word: it can be found, but proves little.
    """
    return chr(_PRIVATE_USE[zlib.crc32(piece.encode()) % len(_PRIVATE_USE)])


def _grams(run: str, size: int) -> list[str]:
    return [run] if 0 < len(run) < size else [run[start : start + size] for start in range(len(run) - size + 1)]


def _fold(text: str) -> str:
    """The text without accents and compatibility forms. Case stays, because it splits identifiers."""
    bare = re.sub(_ACCENTS, "", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", bare).translate(_PLAIN_LETTERS)


def stem(word: str) -> str:
    """A word's stem, by the stemmer for its script. Any script without one of its own is taken for English."""
    return _stem_in(_language_of(word) or "english", word)


@lru_cache(maxsize=16384)
def _search_stem(word: str) -> str:
    language = "english" if word.isascii() else _language_of(word)
    return _stem_in(language, word) if language else word


def _language_of(word: str) -> str | None:
    return next((name for name, (first, last) in _STEMMED_SCRIPTS.items() if first <= word[0] <= last), None)


def _stem_in(language: str, word: str) -> str:
    with _stemming:
        return str(_stemmer(language).stemWord(word)) or word


@cache
def _stemmer(language: str) -> Stemmer.Stemmer:
    return Stemmer.Stemmer(language, 0)


@cache
def _stop_words() -> frozenset[str]:
    return frozenset(_fold(read_word_list(Path(__file__).with_name("stop_words.txt"))).casefold().split())


@cache
def _han_stop_words() -> re.Pattern[str]:
    words = (word for word in _stop_words() if "\u4e00" <= word[0] <= "\u9fff")
    return re.compile("|".join(sorted(words, key=len, reverse=True)))


def folded(text: str) -> str:
    """Text without case or accents, for matching a search while it is still being typed."""
    return _MARKS.sub("", unicodedata.normalize("NFKD", text).casefold()).replace("ı", "i").replace("ł", "l")


def fragments(query: str) -> tuple[str, ...]:
    """What a folded text must hold, one for each word. "Deploying" asks for no more than "deploy"."""
    return tuple(dict.fromkeys(map(_without_ending, folded(query).split()[:_MAX_FRAGMENTS])))


def _without_ending(word: str) -> str:
    stems = terms(word) if word.isascii() and word.isalpha() else []
    shared = word
    while not all(stem.startswith(shared) for stem in stems):
        shared = shared[:-1]
    return shared if len(shared) >= _SHORTEST_STEM else word
