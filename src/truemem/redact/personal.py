"""Personal data: e-mail and street addresses, and phone, card, bank and identity numbers."""

import re
from functools import cache

from truemem.redact.words import lowercase, normalize_width, words

_EMAIL = r"(?<![\w.+%/-])([\w.+%-]{1,64}+)@((?:[a-z0-9-]{1,63}+\.){1,6}[a-z]{2,24}+)(?![a-z0-9-]|:[\w~/]|/)"
_SERVICE_ACCOUNTS = frozenset({"git", "hg", "root", "ubuntu", "ec2-user", "deploy", "noreply", "no-reply", "user"})
_NOT_MAIL = (".local", ".internal", ".test", ".invalid", ".localhost", ".example", ".service", ".png", ".jpg", ".svg")
_EXAMPLE_DOMAINS = ("example.com", "example.org", "example.net")
_NUMBER = r"(?<![0-9A-Za-z_.:/#=+-])[+(]{0,2}[0-9](?:[0-9]|[ .()-]{1,2}(?=[0-9])){6,40}+(?![0-9A-Za-z_])"
_NOT_PERSONAL = (
    r"[0-9]{1,3}(?:\.[0-9]{1,3}){3}|(?:19|20)[0-9]{2}[.-][01]?[0-9][.-][0-3]?[0-9](?: [0-9]+)?|[0-9]+\.[0-9]+"
)
_SELF_EVIDENT = (
    r"\+[1-9](?:[ .()-]{0,2}[0-9]){8,14}"  # international phone
    r"|\([0-9]{2,4}\) ?[0-9]{3,5}[ -][0-9]{4}|[2-9][0-9]{2}([.-])[0-9]{3}\1[0-9]{4}"
    r"|0[1-9]0-[0-9]{4}-[0-9]{4}|0[1-9](?:[ .][0-9]{2}){4}"
    r"|[0-9]{3}-[0-9]{2}-[0-9]{4}|[0-9]{3}\.[0-9]{3}\.[0-9]{3}-[0-9]{2}"  # American SSN, Brazilian CPF
    r"|[0-9]{2}[01][0-9][0-3][0-9]-[1-4][0-9]{6}"  # Korean resident number
)
_NATIONAL_CODE = (
    r"(?<![0-9A-Za-z])(?:[A-Z]{6}[0-9]{2}[A-Z][0-9]{2}[A-Z][0-9]{3}[A-Z]"  # Italian fiscal code
    r"|[1-8][0-9]{5}(?:19|20)[0-9]{2}[01][0-9][0-3][0-9]{4}[0-9X])(?![0-9A-Za-z])"  # Chinese resident number
)
_IBAN = r"(?<![0-9A-Za-z])[A-Z]{2}[0-9]{2}(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?(?![0-9A-Za-z])"
_NEARBY_CHARS = 40


def holds_personal_data(text: str) -> bool:
    """Whether the text holds something that identifies or reaches a person."""
    text = normalize_width(text)
    lower = lowercase(text)
    if "@" in text and any(_is_mailbox(lower, match) for match in re.finditer(_EMAIL, lower)):
        return True
    if not any(digit in text for digit in "0123456789"):
        return False
    if _holds_address(text, lower):
        return True
    return sum(map(text.count, "0123456789")) >= 6 and (_holds_number(text, lower) or _holds_identity(text, lower))


def _is_mailbox(lower: str, match: re.Match[str]) -> bool:
    before = lower[max(match.start() - _NEARBY_CHARS, 0) : match.start()]
    is_login = re.search(r"(?:\b(?:ssh|scp|sftp|rsync)(?: -\S+(?: \S+)?)* |://\S*)$", before)
    user, domain = match.groups()
    return not (is_login or user in _SERVICE_ACCOUNTS or domain in _EXAMPLE_DOMAINS or domain.endswith(_NOT_MAIL))


def _holds_number(text: str, lower: str) -> bool:
    for match in re.finditer(_NUMBER, text):
        number = match[0]
        digits = re.sub(r"[^0-9]", "", number)
        if re.fullmatch(_NOT_PERSONAL, number):
            continue
        if re.fullmatch(_SELF_EVIDENT, number) or _is_card(number, digits):
            return True
        before = lower[max(match.start() - _NEARBY_CHARS, 0) : match.start()]
        if 8 <= len(digits) <= 15 and any(word in before for word in words("phone")):
            return True
    return False


def _is_card(number: str, digits: str) -> bool:
    if not (14 <= len(digits) <= 19 and digits[0] in "23456" and re.fullmatch(r"[0-9]{4}(?:[ -]?[0-9]{3,6})+", number)):
        return False
    # A date and time run together, as in the name of a migration, passes the checksum one time in ten.
    if digits.startswith("20"):
        return False
    luhn = 0
    for place, digit in enumerate(map(int, reversed(digits))):
        luhn += sum(divmod(2 * digit, 10)) if place % 2 else digit
    return luhn % 10 == 0


def _holds_identity(text: str, lower: str) -> bool:
    if re.search(_NATIONAL_CODE, text) or any(_is_iban(match[0]) for match in re.finditer(_IBAN, text)):
        return True
    return any(
        re.search(rf"(?<![a-z]){re.escape(word)}[^0-9\n.]{{0,25}}+(?![0-9]{{4}}-[01][0-9]-)(?:[0-9][ -]?){{6}}", lower)
        for word in words("identity")
        if word in lower
    )


def _is_iban(candidate: str) -> bool:
    code = candidate.replace(" ", "")
    return len(code) >= 15 and int("".join(str(int(char, 36)) for char in code[4:] + code[:4])) % 97 == 1


def _holds_address(text: str, lower: str) -> bool:
    return any(word in lower and re.search(pattern, text) for word, pattern in _address_patterns())


@cache
def _address_patterns() -> tuple[tuple[str, str], ...]:
    """A clue and a pattern for each word for a street. Capitals tell "Via Roma 12" from "via port 80"."""
    name = r"[A-ZÀ-ÞĀ-ŽА-Я\u0620-\u064a\u0900-\u097f][^\s0-9,]{1,25}+"
    particle = r"(?:(?:de|del|della|dei|di|da|do|das|dos|du|des|la|le) ){0,2}"
    house = r"(?<![\w.:-])[0-9]{1,5}+[A-Za-z]?,?"
    patterns = [(word, rf"(?i:{word}) [^0-9\n]{{0,30}}+[0-9]") for word in words("home")]
    for word in words("street_after"):
        street = f"{word[0].upper()}{word[1:]}"
        numbered = rf"(?:{name}|[0-9]{{1,3}}(?:st|nd|rd|th))"
        patterns.append((f" {word}", rf"{house} (?:{numbered} ){{1,3}}{street}(?!\w)|{street}\.? No[:. ]{{1,2}}[0-9]"))
    for word in words("street_before"):
        # "via" is also English, so it needs its capital.
        street = "Via" if word == "via" else f"(?i:{re.escape(word)})"
        named = rf"{street} {particle}{name}"
        number_last = rf"(?<!\w){named}(?: {particle}{name}){{0,2}},? (?:д\. ?|дом |nº ?)?[0-9]{{1,4}}(?![0-9]|\.[0-9])"
        patterns.append((f"{word} ", rf"{house} {named}|{number_last}"))
    patterns += [
        (f"{word} ", rf"(?<!\w)[A-ZÄÖÜ][\w-]{{1,25}} ?(?i:{re.escape(word)}) [0-9]{{1,4}}[a-z]?(?! ?[A-Z]B|\w)")
        for word in words("street_ending")
    ]
    patterns += [(word, rf"{word} ?[0-9]{{1,5}} ?[号號]|[0-9](?:丁目|番地)|〒 ?[0-9]") for word in words("street_mark")]
    patterns += [(word, rf"[시구군] [가-힣0-9]{{2,12}}{word}[0-9]") for word in ("로 ", "길 ")]
    return tuple(patterns)
