"""What is kept of a turn: no secret, nothing private, no file's contents, and a bounded length."""

import re
from functools import cache
from pathlib import Path

from truemem.archive.failures import error_lines, without_colour
from truemem.arguments import as_text
from truemem.redact import without_private
from truemem.redact.bulk import BulkRedactor
from truemem.text.sentences import split_sentences
from truemem.text.terms import folded, read_word_list
from truemem.turns import HistoryTurn, Role

WITHHELD = "[left out, as the user asked]"
MAX_TURN_CHARS = 16_000
_MAX_COMMAND_CHARS = 600
#: So much more is redacted than is kept, so that no cut parts a secret from what gives it away.
_MARGIN_CHARS = 8000
#: Its body ends at a line that holds only its mark, after tabs if it began with `<<-`. Two on a line take all the rest.
_HERE_DOCUMENT = re.compile(
    r"""(?s)((?<!<)<<(-)?[ \t]*+\\?['"]?([^\s'"<>|;&)]++)(?:(?!<<)[^\n])*+(<<[^\n]*+)?)\n"""
    r"""(?:(?(4)(?!))(?:[^\n]*+\n)*?(?(2)\t*+)\3(?=['")]*+\r?(?:\n|\Z))|.*)"""
)
#: Quotes within a `$(` within quotes take the rest of the line.
_QUOTED = r"""\$'(?:\\.|[^'\\])*+'?|'[^']*+'?|"(?:\\.|\$\([^")]*+".*|[^"\\])*+"?"""
_WORD = rf"""(?:{_QUOTED}|\\.|[^\s;&|<>()'"\\])++"""
_PRINTING = re.compile(rf"(?s)(\b(?:echo|printf)\b|<<<)(?:[ \t]*+{_WORD})++")
_INTO_A_FILE = re.compile(r"(?<![2>])>++(?!&| ?/dev/null)|\btee\b")
#: A script, an edit or a patch that is given as an argument. A one-line script with no string in it holds no text.
_INLINE = re.compile(
    r"\b(?:python[\d.]*|node|bun|deno|ruby|perl|php)(?: +-(?!m )[\w=-]+(?: \w+)?){0,5}"
    r" +(?:-[a-zA-Z]*[cepr]|--eval|eval)\b"
    r"""(?! +(['"])[^'"`\n]*+\1(?![^\s;&|]))"""
    r"|\b(?:sed|perl)\b[^\n|;&]{0,400}? (?:-[a-zA-Z]*i|--in-place)|\bapply_patch\b|<<<"
)
#: Comments and escapes are matched so that a quote in one opens nothing.
_QUOTED_WORD = re.compile(rf"(?s)(?<!\S)#[^\n]*+|\\.|(?P<quoted>(?=\$?['\"]){_WORD})")
_NEAR_CHARS = 45
_MAX_BRANCH_CHARS = 200
_GREATEST_STATUS = 2**32


class Cleaner:
    def __init__(self) -> None:
        self._redact = BulkRedactor()

    def clean(self, turn: HistoryTurn) -> HistoryTurn:
        """Of a command's output, only the error lines are left."""
        output, status = "", turn.status
        if turn.role is Role.COMMAND:
            line = without_private(turn.text)[: 4 * MAX_TURN_CHARS]
            text = self._safe(_without_contents(line), _MAX_COMMAND_CHARS)
            if status:
                # A colour code between a label and its secret would hide the secret from redaction.
                output = "\n".join(error_lines(self._safe(without_colour(turn.output), 2 * MAX_TURN_CHARS)))
                status = max(-_GREATEST_STATUS, min(status, _GREATEST_STATUS))
        else:
            text = self._safe(turn.text, MAX_TURN_CHARS)
            text = WITHHELD if turn.role is Role.USER and is_withheld(text) else text
        session, branch = as_text("session", turn.session), as_text("branch", turn.branch[:_MAX_BRANCH_CHARS])
        return turn._replace(text=text, session=session, status=status, output=output, branch=branch)

    def _safe(self, text: str, most: int) -> str:
        text = as_text("text", _ends(without_private(text), most + 2 * _MARGIN_CHARS, _MARGIN_CHARS))
        return _ends(self._redact(text), most).strip()


def _without_contents(line: str) -> str:
    """A shell line less its here-documents. One that carries a script or a file's text loses its quoted words too."""
    line = _HERE_DOCUMENT.sub(r"\1 …", line)
    printed = list(_PRINTING.finditer(line))
    is_piped = any(re.match(r"\s*\|(?!\|)", line[each.end() : each.end() + 10]) for each in printed)
    if not (is_piped or (printed and _INTO_A_FILE.search(line)) or _INLINE.search(line)):
        return line
    line = _QUOTED_WORD.sub(lambda found: "…" if found["quoted"] else found[0], line)
    return _PRINTING.sub(r"\1 …", line)


def _ends(text: str, most: int, margin: int = 0) -> str:
    """A text without its middle, if it is too long. The end gets a quarter of the room, and half of any margin."""
    if len(text) <= most:
        return text
    tail = (most - 2 * margin) // 4 + margin
    return f"{text[: most - tail]}\n[…]\n{text[-tail:]}"


def is_withheld(text: str) -> bool:
    """Whether a message asks not to be remembered. Parsing is slow, so only the likely sentences are parsed."""
    if not _may_withhold(text):
        return False
    from truemem.capture.parsing import parse

    likely = filter(_may_withhold, split_sentences(text))
    return any(parse(sentence).find("requests.dont_remember") for sentence in likely)


def _may_withhold(text: str) -> bool:
    verbs, negations, others = _withholding_words()
    plain = text.lower() if text.isascii() else folded(text)
    for verb in filter(plain.__contains__, verbs):
        at = plain.find(verb)
        while at >= 0:
            if negations.search(plain, max(0, at - _NEAR_CHARS), at + _NEAR_CHARS):
                return True
            at = plain.find(verb, at + 1)
    return not plain.isascii() and any(map(plain.__contains__, others))


@cache
def _withholding_words() -> tuple[list[str], re.Pattern[str], list[str]]:
    words = folded(read_word_list(Path(__file__).with_name("withholding_words.txt"))).split()
    negations = "|".join(word[1:] for word in words if word.startswith("-"))
    verbs = [word.replace("_", " ") for word in words if not word.startswith("-")]
    latin = [verb for verb in verbs if verb.isascii()]
    return latin, re.compile(rf"\b(?:{negations})\b|n'?t\b"), [verb for verb in verbs if not verb.isascii()]
