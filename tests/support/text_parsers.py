"""Each of our parsers of text, with the marks that mean something to it. They may write in the home folder."""

from contextlib import suppress
from datetime import UTC, date, datetime
from pathlib import Path
from types import SimpleNamespace

from truemem import globs, jsonc
from truemem.archive.periods import find_period, read_period
from truemem.capture import classify, explain, read_day
from truemem.context.instructions import Instructions
from truemem.errors import SettingsError
from truemem.hosts.claude_code_memory import read_memory_folder
from truemem.hosts.codex import TomlServerEntry
from truemem.hosts.registry import all_hosts
from truemem.models import InstructionFiles, Kind
from truemem.notes.index import NoteIndex
from truemem.notes.topic import Topic
from truemem.projects.checkouts import find_checkout
from truemem.projects.remotes import normalise_remote
from truemem.redact import holds_personal_data, holds_random_value, redact
from truemem.reflection.replies import as_proposal, parse_reply
from truemem.sync.rule_files import read_rule_files
from truemem.team import document
from truemem.team.items import TeamItem
from truemem.text.addresses import without_password
from truemem.text.front_matter import read_front_matter
from truemem.text.times import format_time, local_day, parse_day, parse_time
from truemem.triggers import patterns
from truemem.triggers.inference import triggers_of

TODAY = date(2026, 6, 1)
OURS = TeamItem("Keep this")
TOML = [
    *'\n\n\n #[]{}=.,"a',
    *(
        "\n[mcp_servers]\n",
        "\n[mcp_servers.a]\n",
        "\n[mcp_servers.truemem]\n",
        "\n[[mcp_servers.truemem]]\n",
        "\n[a]\n",
    ),
    *("\nmcp_servers = {}\n", "\nmcp_servers.a.b = 1\n", "\ntruemem = {}\n", "\ntruemem.a = 1\n", "\ntools.a = 1\n"),
    *("\n[mcp_servers.truemem.tools]\n", "\nenv_vars = [1]\n", "\ntools = {}\n", "\nremember = 1\n"),
]
JSON = [*'{}[]",: \n\\1', '"a"', '"a":', "//", "/*", "*/", "null", "// a\r", ",\n", "\\ud800"]
GLOB = [*"*?[]!{},/.-\\az ", "**", "**/", "{a,b}", "[a-z]"]
FRONT_MATTER = ["---\n", "paths:", "globs: ", "type: ", "name: ", "modified: ", "a", "- ", *"\n \"'[]{},#|>\\"]
MARKDOWN = [
    *"\n\n `*_|:<>[]()\\\t•a.",
    *("\n- ", "\n  - ", "\n1. ", "\n# ", "\n## ", "\n> ", "\n```\n", "\n---\n", "\n|a|b|\n|-|-|\n", "\nNever:\n"),
    *("<!--", "-->", "<private>", "</private>", "<never>", "@a.md", "Never use var", "`a/b`"),
]
TEAM = [*MARKDOWN, " (paths: ", "; commands: ", "(until: ", "2027-03-05", "\n<<<<<<< ", "\n>>>>>>> ", "<br>"]
INDEX = ["\n", "- [a](a.md)", "- [", "](", ".md)", " ", " -- ", "--", "[pin]", "[stale?]", "2020-01-01", "T00:00", "Z"]
DAYS = [
    *"-/.:, 019",
    *("9999", "0001", "31", "12", "2026", "T", "Z", "+14:00", " March ", " days ", " weeks ", " years ", " ago"),
    *("in ", "last ", "next ", "until ", "since ", "end of ", "friday", "tomorrow", "年", "月", "日", "天", "前", "十"),
]
ADDRESS = [*"/:@.?&=\\~a1[]", "://", "ssh://", "https://", "file://", "git@", ".git", "github.com", "password="]
GIT_CONFIG = [*ADDRESS, '[remote "origin"]\n', "url = ", *'\n "#;']
#: Without / and ~, so that an Include stays in the home folder.
SSH_CONFIG = [*'\n *?[]!"=#a%', "\nHost ", "\nHostName ", "\nInclude ", "\nMatch ", "work"]
SECRETS = [
    *" \n:=\"'`@/-_.aA1<>{}$",
    *("password", "token", " is ", "api_key", "Bearer ", "https://", "sk-", "ghp_", "eyJ", "x9Qz7Lp2", "[REDACTED]"),
    *("<private>", "</private>", "-----BEGIN PRIVATE KEY-----", "mysql -p", "curl -u ", "log in with ", "4111 "),
]
SENTENCES = [
    *" \n.,:;!?`\"'()*/-a1",
    *("Never ", "Always ", "I prefer ", "Remember this: ", "use ", "not ", "and ", "but ", "over ", "in src/a ", "if "),
    *("until ", "friday", "for 9 days", "\n- ", "\n1. ", "```", "我喜欢", "不要", "。", "Nie ", "لا ", "ない"),
]
ELEMENTS = [
    *"<>/ \na",
    *("<truemem>", "</truemem>", "<system-reminder>", "</system-reminder>", "<user_query>", "<command-name>"),
]


def saved(name, text):
    path = Path.home() / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(errors="replace"))
    return path


def settings(text):
    path = Path("settings.jsonc")
    for whole in (f'{{"z": 1{text}}}', f'{{{text}"z": 1}}', text):
        with suppress(SettingsError):
            before = jsonc.parse_jsonc(whole, path)
            edited = jsonc.set_value(whole, ["new"], [1])
            try:
                assert jsonc.parse_jsonc(edited, path) == before | {"new": [1]}
                assert jsonc.parse_jsonc(jsonc.remove_key(edited, ["new"]), path) == before
                assert "z" not in jsonc.parse_jsonc(jsonc.remove_key(edited, ["z"]), path)
            except SettingsError as error:
                raise AssertionError(f"the edit broke {whole!r}") from error


def glob(text):
    globs.matches(text, "a/z.a")
    globs.overlap([text], [text[::-1]])
    globs.cover(globs.as_globs(text), ["a"])


def command_pattern(text):
    patterns.matches(text, "a", ["z"])
    patterns.as_patterns(text)


def front_matter(text):
    header = read_front_matter(f"---\nname: a\n{text}\n---".split("\n"))
    header.get("name"), header.get_list("paths"), header.line_of("type")


def topic(text):
    read = Topic.parse(text.encode(errors="replace"))
    read.describe(name="a", summary="b", date="2026-06-01")
    read.append(read.text, date="2026-06-01")
    assert Topic.parse(read.to_bytes()).header.get("description") == "b"


def index(text):
    read = NoteIndex.parse(text.encode(errors="replace"))
    read.maintain(exists=lambda _: True, now=datetime(2026, 6, 1, tzinfo=UTC), stale_after_days=1)
    for entry in read.entries:
        assert entry.with_flags(pinned=not entry.pinned, stale=False).file == entry.file


def team_file(text):
    read = document.parse(text.encode(errors="replace").decode())
    for item_id in [] if read.problems else list(read.items)[:1]:
        assert document.parse(document.without_item(read, item_id)).items.keys() == read.items.keys() - {item_id}
    added = document.parse(document.with_item(read, OURS))
    assert document.parse(document.without_item(added, OURS.id)).items == read.items


def codex_settings(text):
    entry = TomlServerEntry(Path("config.toml"), ["A"])
    entry.program(text), entry.remove(text)
    added = entry.add(text)
    assert entry.add(added) == added
    assert entry.program(entry.remove(added)) is None


def triggers(text):
    for trigger in triggers_of(SimpleNamespace(id="a", text=text, kind=Kind.CONSTRAINT, commands=(), paths=())):
        assert trigger.pattern


def day(text):
    read_day(text, TODAY), read_period(text, TODAY), find_period(text, TODAY), parse_day(text)
    moment = parse_time(text)
    local_day(moment), format_time(moment)


def git_config(text):
    saved("shop/.git/HEAD", "ref: refs/heads/main")
    find_checkout(saved("shop/.git/config", f'[remote "origin"]\nurl = {text}').parents[1])


def ssh_config(text):
    normalise_remote("git@work:me/shop.git", saved(".ssh/config", text).parent)


def secrets(text):
    clean = redact(text)
    assert redact(clean) == clean
    holds_personal_data(clean), holds_random_value(clean)


def sentences(text):
    explain(text, today=TODAY), classify(text)


PARSERS = {
    "settings": (settings, JSON),
    "codex settings": (codex_settings, TOML),
    "triggers": (triggers, [*SENTENCES, *GLOB, "git push", " --force", " to main", "rm -rf ", ".env", "npm ", "edit "]),
    "glob": (glob, GLOB),
    "command pattern": (command_pattern, [*GLOB, *"'\"|&"]),
    "front matter": (front_matter, FRONT_MATTER),
    "topic": (topic, FRONT_MATTER),
    "index": (index, INDEX),
    "team file": (team_file, TEAM),
    "rules": (lambda text: read_rule_files(saved("AGENTS.md", text), Path.home()), MARKDOWN),
    "scoped rules": (
        lambda text: read_rule_files(saved("a.mdc", f"---\n{text}\n---\n- Use a"), Path.home()),
        FRONT_MATTER,
    ),
    "memory folder": (lambda text: read_memory_folder(saved("memory/MEMORY.md", text).parent), MARKDOWN + INDEX),
    "instructions": (lambda text: Instructions(InstructionFiles(of_user=(saved("a.md", text),)), None), MARKDOWN),
    "day": (day, DAYS),
    "day in a sentence": (lambda text: explain(f"Always use the mock server {text}", today=TODAY), DAYS),
    "address": (without_password, ADDRESS),
    "git config": (git_config, GIT_CONFIG),
    "ssh config": (ssh_config, SSH_CONFIG),
    "reply": (lambda text: [*map(as_proposal, parse_reply(text))], [*JSON, '{"proposals":[', "]}", "</think>", "```"]),
    "secrets": (secrets, SECRETS),
    "sentences": (sentences, SENTENCES),
    "typed text": (lambda text: [host.hooks.typed_text(text) for host in all_hosts() if host.hooks], ELEMENTS),
}
