"""Secrets that give themselves away by their form, or by their place in a URL, header or command."""

import re
from collections.abc import Iterable, Iterator

from truemem.redact.words import Clues, Span, words

_START = r"(?<![A-Za-z0-9_-])"
_TAIL = r"[A-Za-z0-9_-]"
_KEY_BODY = rf"(?={_TAIL}{{0,200}}?[0-9]){_TAIL}{{22,}}+"
_ARGUMENT = r"""(?P<secret>"[^"\n]{1,200}+"|'[^'\n]{1,200}+'|[^\s"'`-][^\s"'`]*+)"""

# Each row: lower-case clues, one of which must be in the text, and the pattern.
_ISSUED_KEYS = (
    (("sk-",), rf"sk-(?![a-z]++(?:-[a-z]++)++[0-9]?(?!{_TAIL}))(?={_TAIL}{{0,200}}?[0-9A-Z]){_TAIL}{{16,}}+"),
    (("_live_", "_test_", "whsec_"), r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{10,}+"),
    (("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"), r"(?:gh[pousr]|github_pat)_[A-Za-z0-9_]{16,}+"),
    (("glpat-", "glrt-", "gldt-", "glptt-"), rf"gl(?:pat|rt|dt|ptt)-{_TAIL}{{16,}}+"),
    (("xox", "xapp-"), r"(?:xox[abeoprs]|xapp)-[A-Za-z0-9-]{10,}+"),
    (("akia", "asia"), r"A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])"),
    (("aiza", "ya29.", "gocspx-"), rf"(?:AIza|ya29\.|GOCSPX-){_TAIL}{{20,}}+"),
    (("npm_", "hf_", "gsk_", "r8_", "xai-", "pplx-"), r"(?:(?:npm|hf|gsk|r8)_|xai-|pplx-)[A-Za-z0-9]{28,}+"),
    (("pypi-ag", "hvs.", "dckr_pat_", "sntry"), rf"(?:pypi-Ag|hvs\.|dckr_pat_|sntry[su]_){_TAIL}{{20,}}+"),
    (("_v1_", "shpat_", "shpss_", "sbp_", "dapi"), r"(?:do[opr]_v1_|shp(?:at|ss)_|sbp_|dapi)[a-f0-9]{32,}+"),
    (("lin_api_", "ntn_", "age-secret-key-"), r"(?:lin_api_|ntn_|AGE-SECRET-KEY-)[A-Za-z0-9]{30,}+"),
    (
        ("tskey-", "nvapi-", "tvly-", "pul-", "pmak-", "sq0", "key-"),
        rf"(?:tskey-[a-z]{{3,8}}|nvapi|tvly|pul|PMAK|sq0(?:atp|csp)|key(?=-[a-f0-9]{{32}}(?![a-z0-9])))-{_KEY_BODY}",
    ),
    (
        ("glsa_", "glc_", "sb_secret_", "figd_", "rubygems_", "pscale_", "atatt3", "dp.st.", "dp.pt."),
        rf"(?:(?:glsa|glc|sb_secret|figd|rubygems|pscale_(?:tkn|pw))_"
        rf"|ATATT3|dp\.[sp]t\.(?:[a-z]{{1,20}}\.)?){_KEY_BODY}",
    ),
    (("sg.",), rf"SG\.{_TAIL}{{16,}}+\.{_TAIL}{{16,}}+"),
    ((":aa",), rf"[0-9]{{8,10}}:AA{_TAIL}{{30,}}+"),
    (("eyj",), rf"eyJ{_TAIL}{{8,}}+\.{_TAIL}{{2,}}+(?:\.{_TAIL}++){{0,3}}"),
)
_PRIVATE_KEYS = (
    (
        ("private key",),
        r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:(?:[^-]++|-(?!----))*+-----END [A-Z0-9 ]{1,50}-----|(?:\s*+[A-Za-z0-9+/=\\]{12,}+)*+)",
    ),
    (("private-lines:",), r"Private-Lines: [0-9]{1,3}(?:\s++[A-Za-z0-9+/=]{12,}+)++"),
)
_PLACES = (
    (("://",), r"://[^\s/:@]{0,100}+:(?![0-9]{1,5}[/?,])(?P<secret>[^\s/]{1,256}|[^\s@:]{1,100})@(?=[\w\[$<{])"),
    (("@tcp(",), r"(?<!\w)\w{1,64}+:(?P<secret>[^\s:]{1,100})@tcp\("),
    (("cookie:",), r"""(?i)cookie: {0,3}[\w.-]{1,64}+=(?P<secret>[^\s;"']{8,}+(?:; ?[\w.-]{1,64}+=[^\s;"']++)*+)"""),
    (("curl",), r"""(?<!\S)(?:-u ?|--user[ =])["']?[^\s:"']{1,64}+:(?P<secret>[^\s"'`]++)"""),
    (("mysql", "mariadb"), rf"(?:mysql|mariadb)[a-z]{{0,5}} (?:[^\s|;]{{1,80}}+ ){{0,10}}?-p{_ARGUMENT}"),
    (
        ("sshpass", " login ", "mongo"),
        rf"(?:sshpass|login|mongo[a-z]{{0,7}}) (?:[^\s|;]{{1,80}}+ ){{0,8}}?-p {_ARGUMENT}",
    ),
    (("redis-cli",), rf"redis-cli (?:[^\s|;]{{1,80}}+ ){{0,8}}?-a {_ARGUMENT}"),
    (("identified by",), r"""(?i)identified by (?P<secret>"[^"\n]{1,200}+"|'[^'\n]{1,200}+')"""),
    (
        ("creds", "credentials", "login ", "log in ", "sign in "),
        r"(?i)\b(?:creds|credentials|log ?in|sign in)(?: [a-z]{1,12}+){0,4}? ?(?:is|are|with|as|:)"
        r" [\w.@-]{2,40}+(?: / |[/:]| with )(?-i:(?P<secret>[A-Za-z][a-z]{4,40}+[0-9][^\s/.,;]{0,60}+))(?![/.]\w)",
    ),
    (("<password>",), r"(?i)<password>(?P<secret>[^<\s]{1,200}+)</"),
)
_SHAPES = (*((clues, _START + pattern) for clues, pattern in _ISSUED_KEYS), *_PRIVATE_KEYS, *_PLACES)
CLUES = tuple((clue, pattern) for clues, pattern in _SHAPES for clue in clues)
_ALL_CLUES = Clues(clue for clue, _ in CLUES)

_REFERENCE = (
    r"\$[{(]|\$[A-Z_][A-Z0-9_]*$|\$[a-z_:]+[A-Za-z_]*$|%\w+%$|%[s(]"  # variables
    r"|<.*>|\{\{|[<{\[][\w .-]*[}\]]|[<{\[][A-Za-z_-]*$|[*x.…•]+$"  # placeholders
    r"|(?i:your[-_][a-z_-]+|my[-_][a-z_-]*(?:pass|password|key|token|secret))$"
    r"|(?:~|\.{1,2})?/[\w.-]+/|[~.]+/|[A-Za-z]:\\|[a-z]{2,8}://|\.[a-z]+(?:\.[a-z]+)?$"  # paths and addresses
    r"|[a-z_.-]+(?:/[a-z_.-]+)+$|[\w./-]+\.(?:env|json|ya?ml|toml|txt|pem|key|py|js|ts|md|ini|conf|cfg)$"
    r"|[A-Za-z_][A-Za-z_.:]{2,}[(\[]|[A-Za-z_]+(?:\.[A-Za-z_]+)+!?$|[A-Z][A-Z0-9]*(?:_[A-Z][A-Z0-9]*)+$"  # code
)


def shaped_secrets(text: str, lower: str, clues: Iterable[tuple[str, str]] | None = None) -> Iterator[Span]:
    """The spans of the secrets that have a known form or place. `lower` is the text in lower case."""
    if clues is None:
        clues = CLUES if _ALL_CLUES.within(lower) else ()
    for pattern in {pattern for clue, pattern in clues if clue in lower}:
        for match in re.finditer(pattern, text):
            if not match.lastgroup:
                yield match.span()
                continue
            value = match["secret"].strip("\"'")
            is_word = any(value.lower() in words(group) for group in ("grammar", "technology", "password"))
            if not is_word and not is_reference(value):
                yield match.span("secret")


def is_reference(value: str) -> bool:
    """Whether it is a placeholder, variable, path or call, which only says where a secret is."""
    return not value or re.match(_REFERENCE, value) is not None
