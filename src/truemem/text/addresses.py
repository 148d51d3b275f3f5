"""The address of a remote."""

import re

PASSWORD_ADVICE = "Keep it in git's credential helper or in ~/.pgpass, or give the whole address in TRUE_MEM_REMOTE"

_PASSWORD = re.compile(r"\A(?P<start>[\w+.-]+://[^/:@]*):[^/]*@")
#: Over HTTP, a token may stand where the user's name would.
_TOKEN = re.compile(r"\A(?P<start>https?://)[^/@]{20,}@", re.IGNORECASE)
_PARAMETER = re.compile(r"(?<=[?&])(?:ssl)?password=[^&]*&?", re.IGNORECASE)


def without_password(address: str) -> str:
    plain = _TOKEN.sub(r"\g<start>", _PASSWORD.sub(r"\g<start>@", address)).replace("://@", "://")
    return _PARAMETER.sub("", plain).rstrip("?&") if _PARAMETER.search(plain) else plain


def is_postgres(address: str) -> bool:
    return address.lower().startswith(("postgresql://", "postgres://"))
