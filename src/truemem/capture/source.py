"""The first layer: which parts of a message a person typed as prose, and which of those there is time to parse."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

from truemem.capture.parsing import ENGLISH, detect, keywords
from truemem.capture.words import split_words
from truemem.models import MAX_MEMORY_CHARS
from truemem.redact import redact, without_private
from truemem.text.sentences import split_sentences

_T = TypeVar("_T")

EDGE_BYTES = 32 * 1024
#: No prose has this many lines or sentences in 32 KB, and a flood of tiny ones would be slow.
_EDGE_PIECES = 1000
_FENCE = "```"
_BUDGET_BYTES = 6000
#: What a sentence costs however short it is, in the time of that many bytes.
_OVERHEAD_BYTES = 40
_EDGE_SENTENCES = 3
_REQUESTS = ("requests.remember", "requests.dont_remember")
_RULES = ("cues.lasting", "cues.constraint.strong", "cues.preference.strong", "cues.decision.strong")

# Hosts and plugins name their wrappers with a hyphen or an underscore, which sets them apart from pasted HTML.
_WRAPPER = r"truemem|memories|(?!user[_-](?:query|message|prompt)\b)[a-z]{1,20}(?:[_-][a-z]{1,20}){1,4}"
_TAG = rf"(?<!`)<(/?)({_WRAPPER})(?:\s[^<>]{{0,500}})?>"
_OURS = ("truemem", "truemem-update", "true_memory_context", "system-reminder")
_CONTROL = re.compile(r"\x1b\[[0-9;]{0,20}[A-Za-z]|[\x00-\x08\x0e-\x1f\x7f\ufeff\ud800-\udfff]")
_BULLET = re.compile(r"(?:[-*•]|\(?\d{1,2}[.)])\s+(?:\[[ xX]\]\s+)?|・")
_LOG = re.compile(
    r"\W{0,3}(?:\d{2,4}[-/]\d\d[-/]\d{2,4}[ T]\d|\d\d:\d\d:\d\d|npm (?:ERR|WARN)"
    r"|(?:[\w.]+ - )?(?:ERROR|WARN(?:ING)?|INFO|DEBUG|TRACE|FATAL|FAIL(?:ED)?)\b|(?:[\w.-]+\) )?[\w.-]+@[\w.-]+[:~]"
    r"|(?:error|warning|fatal|hint|panic)(?:\[\w+\]| TS\d+)?:|[\w.]*(?:Error|Exception|Warning)(?::| \()"
    r"|Traceback |File \"|at \S+ \(|[\w./\\-]+:\d+[: ])"
)
_CODE = re.compile(
    r"(?://|/\*|\*/|#|<!--|--\s|\$ |PS [A-Z]:|>>>|@@|\+|\||[{}\[\]<][\s\"{\w/]*[\">:]|\"\"\"|[\w.\[\]\"]+ ?[:+]?= "
    r"|(?:def|class|import|from|const|let|var|func|fn|return) [\w{*.]+ ?(?:[=(:{;]|import |from |$))"
)
_SYMBOL = re.compile(r"[{}\[\]=<>|\\;\t│─]")
_PROSE_START = re.compile(r"(?:[^\W\d_]+[,:]? ){3}|[^\W\x00-\u024f]")


class Sentence(NamedTuple):
    text: str
    line: int
    #: The bullet or number of its list item, or "".
    marker: str
    indent: int
    #: Why it is not the user's prose, or "".
    pasted: str
    #: 1 to 6 for a Markdown heading, 6 for a line in bold, and otherwise 0.
    heading_level: int = 0


def sentences_of(message: str) -> list[Sentence]:
    """The redacted sentences of a message, without what a host or a memory plugin put into it."""
    # Private text goes first, since taking out a wrapper could take its opening tag along.
    text = redact(_without_wrappers(without_private(_CONTROL.sub("", _edges(message)))))
    return _ends(list(_sentences(text)))


def worth_parsing(sentences: Sequence[Sentence]) -> set[str]:
    """The texts that fit the time budget: requests first, then the outermost sentences, then likely rules."""
    texts = list(dict.fromkeys(sentence.text for sentence in sentences if not sentence.pasted))
    if sum(map(_cost, texts)) <= _BUDGET_BYTES:
        return set(texts)
    samples = (texts[0], texts[len(texts) // 2], texts[-1])
    codes = {ENGLISH, *(code for text in samples for code in detect(split_words(text[:200])))}
    lowered = [text[:MAX_MEMORY_CHARS].lower() for text in texts]
    whole = "\n".join(lowered)
    requests = [key for code in codes for key in keywords(code, _REQUESTS) if key in whole]
    rules = [key for code in codes for key in keywords(code, _RULES) if key in whole]

    def priority(index: int) -> tuple[bool, bool, bool, int]:
        depth, holds = min(index, len(texts) - 1 - index), lowered[index].__contains__
        return not any(map(holds, requests)), depth >= _EDGE_SENTENCES, not any(map(holds, rules)), depth

    chosen, spent = set(), 0
    for index in sorted(range(len(texts)), key=priority):
        if spent < _BUDGET_BYTES:
            chosen.add(texts[index])
            spent += _cost(texts[index])
    return chosen


def _cost(text: str) -> int:
    return _OVERHEAD_BYTES + len(text[:MAX_MEMORY_CHARS].encode())


def _edges(text: str) -> str:
    """The first and last 32 KB, where a block that opens in between still covers what it covers of the tail."""
    if len(text) <= 2 * EDGE_BYTES and len(text.encode("utf-8", "ignore")) <= 2 * EDGE_BYTES:
        return text
    head = text[:EDGE_BYTES].encode("utf-8", "ignore")[:EDGE_BYTES].decode("utf-8", "ignore")
    tail = text[-EDGE_BYTES:].encode("utf-8", "ignore")[-EDGE_BYTES:].decode("utf-8", "ignore")
    cut = len(text) - len(tail)
    # A word cut in two could be half of a secret, which redaction would not know.
    head, tail = head[: max(head.rfind(" "), head.rfind("\n"), len(head) - 300)], re.sub(r"^\S{0,300}", "", tail)
    fence = _FENCE if text.count(_FENCE, len(head), cut) % 2 else ""
    closing = "</private>" if _is_private_at(text, len(head)) else ""
    opening = "<private>" if _is_private_at(text, len(text) - len(tail)) else ""
    return f"{head}{closing}\n{fence}\n{opening}{tail}"


def _is_private_at(text: str, position: int) -> bool:
    return "<" in text and not without_private(f"{text[:position]}\0").endswith("\0")


def _without_wrappers(text: str) -> str:
    kept: list[str] = []
    tags = list(re.finditer(_TAG, text)) if "<" in text else []
    last_closed = {tag[2]: tag.start() for tag in tags if tag[1]}
    position, inside, seen = 0, "", set()
    for tag in tags:
        closing, name = tag.groups()
        if inside:
            if closing and name == inside:
                position, inside = tag.end(), ""
        elif not closing and (name in _OURS or last_closed.get(name, 0) > tag.start()):
            kept.append(text[position : tag.start()])
            inside = name
            seen.add(name)
        elif closing and name in _OURS and name not in seen:
            kept, position = [], tag.end()
    return "\n".join(kept if inside else [*kept, text[position:]])


def _sentences(text: str) -> Iterator[Sentence]:
    lines = text.splitlines()
    wanted = set(_ends([number for number, line in enumerate(lines) if line]))
    fenced = False
    for number, raw in enumerate(lines):
        line = raw.strip()
        if line.startswith((_FENCE, "~~~")) and line.count(_FENCE) < 2:
            fenced = not fenced
        elif line and number in wanted:
            bullet = None if fenced else _BULLET.match(line)
            line = line[bullet.end() :] if bullet else line
            marker, indent = bullet[0].split()[0] if bullet else "", len(raw) - len(raw.lstrip())
            pasted, level = ("code", 0) if fenced else (_pasted(line), 0 if bullet else _heading_level(line))
            pieces = [line] if pasted else _ends(split_sentences(line))
            for piece in pieces:
                yield Sentence(piece, number, marker, indent, pasted, level)
            if line.endswith(_FENCE) and line.count(_FENCE) == 1:
                fenced = not fenced


def _heading_level(line: str) -> int:
    if heading := re.match("#{1,6}(?= )", line):
        return heading.end()
    return 6 if line[:2] == "**" == line.rstrip(":")[-2:] else 0


def _pasted(line: str) -> str:
    start = line[:200]
    if start.startswith(">"):
        return "a quotation"
    if _LOG.match(start):
        return "a log"
    if _CODE.match(start) or start.startswith(_FENCE):
        return "code"
    if _PROSE_START.match(start) or "`" in start:
        return ""
    return "code" if line.endswith((";", "{", "}")) or len(_SYMBOL.findall(start)) > 3 + len(start) // 25 else ""


def _ends(pieces: list[_T]) -> list[_T]:
    return pieces if len(pieces) <= 2 * _EDGE_PIECES else pieces[:_EDGE_PIECES] + pieces[-_EDGE_PIECES:]
