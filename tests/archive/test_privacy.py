"""What must never be in the archive, and what must leave it."""

import shutil
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.command_line import stored, truemem
from support.transcripts import WRITERS, assistant, claude_code, ran

from truemem.archive.cleaning import is_withheld
from truemem.errors import InputError
from truemem.redact import redact
from truemem.redact.bulk import BulkRedactor
from truemem.text.erasures import Eraser, erasure_of

KEY = "ghp_" + "a1B2c3D4" * 4
DECISION = "We decided to use Zanzibar for the permissions."


@pytest.mark.parametrize("write", WRITERS)
def test_no_secret_or_private_text_reaches_any_file(past, project, write):
    steps = (
        f"Use {KEY} <private>quokka</private>",
        assistant(f"Using {KEY}"),
        ran(f"gh --token {KEY}", 1, f"error: bad key {KEY}"),
    )
    write(project, "s1", *steps)
    past.catch_up()
    assert past.texts("s1")[0] == "Use [REDACTED]"
    assert past.files_holding("a1B2c3D4") == past.files_holding("quokka") == []


@pytest.mark.parametrize(
    ("line", "kept"),
    [
        ("echo the quokka > a.txt", "echo … > a.txt"),
        ("printf '%s; %s' \"quokka\" \\\n quokka | tee a && make", "printf … | tee a && make"),
        ("# don't\ntext='a; quokka'; echo $text >> a", "# don't\ntext=…; echo … >> a"),
        ("echo quokka | git apply", "echo … | git apply"),
        ('echo "$(printf "a; quokka")" > a', "echo …"),
        ("echo '<private>' > a; feed quokka '</private>'", "echo ' '"),
        ("tee a <<<quokka", "tee a <<< …"),
        ("python3 -W ignore -c \"open('a', 'w').write('quokka')\"", "python3 -W ignore -c …"),
        ("python3 -c 'import widgets'", "python3 -c 'import widgets'"),
        ("perl -pi -e 's/cart/quokka/' a.py", "perl -pi -e … a.py"),
        ("sed -i 's/cart/quokka/' a.py", "sed -i … a.py"),
        ("cat > a <<  EOF\nEOF ends it\n  EOF\nquokka\nEOF\nmake", "cat > a <<  EOF …\nmake"),
        ("cat > a <<-'END-1'\n\tEND\n\tquokka\n\tEND-1\nmake", "cat > a <<-'END-1' …\nmake"),
        ("cat <<A >a; cat <<B >b\nquokka\nA\nquokka\nB", "cat <<A >a; cat <<B >b …"),
        ("python -m pytest -k 'cart' 2>&1 | tee log", "python -m pytest -k 'cart' 2>&1 | tee log"),
        ("grep 'cart' a | head; echo done", "grep 'cart' a | head; echo done"),
    ],
)
def test_a_command_loses_the_text_that_it_writes(past, project, line, kept):
    claude_code(project, "s1", "Go", ran(line))
    past.catch_up()
    assert past.texts("s1")[1] == kept
    assert past.files_holding("quokka") == []


@pytest.mark.parametrize(
    "output",
    [
        "the quokka plan",
        "0a1\n< the quokka cannot leak",
        'Traceback:\n  File "a.py", line 2, in <module>\n    say("the quokka failed")\nValueError: no sound',
        "Error: login failed for \x1b[1mpassword\x1b[0m=quokka",
    ],
    ids=["last line", "diff", "quoted code", "secret in colour"],
)
def test_a_failed_command_leaves_no_output_but_its_errors(past, project, output):
    claude_code(project, "s1", "Go", ran("make", 1, output))
    past.catch_up()
    assert past.files_holding("quokka") == []


def test_a_command_that_has_no_result_yet_is_not_kept_in_a_bookmark(past, project):
    path = claude_code(project, "s1", "Go", ran(f"gh --token {KEY}"))
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:-1]))
    past.catch_up()
    assert past.files_holding("a1B2c3D4") == []


PIECES = [
    *(
        "the",
        "password",
        "is",
        "token:",
        "API",
        "key",
        "log",
        "in",
        "with",
        "admin",
        "-p",
        "curl",
        "-u",
        "mysql",
        "PIN",
    ),
    *("hunter2!x", "Summer2024", "x7Qp9LmZ2vKd", "4821", KEY, "DB_PASSWORD=abc", "postgres://a:s3cr3t@db", "me:pw1234"),
    *("密码是", "ｔｏｋｅｎ", "İ", "şifre", "<private>", "</private>", "src/a_b.py", "mot de passe", '"', "\n", "="),
]


@given(
    texts=st.lists(st.lists(st.sampled_from(PIECES), max_size=8), max_size=25), joint=st.sampled_from([" ", " ", ""])
)
def test_redacting_in_bulk_gives_what_redacting_each_text_gives(texts, joint):
    in_bulk = BulkRedactor()
    for text in map(joint.join, texts):
        assert in_bulk(text) == redact(text)


@pytest.mark.parametrize(
    "request_",
    [
        *("Don't remember this.", "Off the record:", "Please do not save this.", "Keep this out of your memory."),
        *(
            "Merk dir das nicht.",
            "Non memorizzare questo.",
            "No guardes esto.",
            "Ne retiens pas ça.",
            "Fica entre nós.",
        ),
        *("Onthoud dit niet.", "Nie zapamiętuj tego.", "Bunu kaydetme.", "Не запоминай это.", "これは覚えないで。"),
        *("不要记住这个。", "이건 기억하지 마.", "لا تحفظ هذا", "इसे याद मत रखना।"),
    ],
)
def test_a_request_not_to_remember_is_recognised(request_):
    assert is_withheld(f"{request_}\nThe quokka is leaving.")


def test_a_message_that_is_not_to_be_remembered_is_left_out_with_its_answer(past, project):
    steps = (
        "Off the record, the quokka is leaving.",
        assistant("Sad about the quokka."),
        "Don't store the cart in Redis",
    )
    claude_code(project, "s1", *steps, assistant("I will not."))
    past.catch_up()
    assert past.texts("s1") == ["[left out, as the user asked]", "Don't store the cart in Redis", "I will not."]
    assert past.files_holding("quokka") == []


def test_what_is_said_during_a_pause_stays_out_and_what_came_before_waits(past, project, blog):
    claude_code(project, "before", "Before the pause", days=2)
    claude_code(blog, "other", "Elsewhere")
    past.engine.pause(project)
    claude_code(project, "during", "The quokka", timestamp=datetime.now(UTC).isoformat())
    assert past.catch_up() == 1
    past.engine.resume(project)
    assert past.catch_up() == 1
    assert past.sessions() == ["before"]
    past.engine.pause(project)
    assert (past.sessions(), past.sessions(project=None)) == ([], ["other"])
    assert past.files_holding("quokka") == []


def test_a_pause_everywhere_makes_no_file(past, project, home):
    claude_code(project, "s1", "Hello")
    past.engine.pause(None)
    assert "paused" in truemem("backfill", "--archive-only", status=1).stderr
    assert not (home / "archive.db").exists()


@pytest.mark.parametrize("how", ["switched off", "disabled"])
def test_a_conversation_with_memory_off_is_not_kept(past, project, monkeypatch, how):
    claude_code(project, "s1", "The quokka", days=2)
    claude_code(project, "s2", "Ordinary")
    past.catch_up()
    if how == "disabled":
        monkeypatch.setenv("TRUE_MEM_DISABLED", "1")
        past.conversation("s1").prompt("More on the quokka")
        monkeypatch.delenv("TRUE_MEM_DISABLED")
    else:
        past.conversation("s1").switch(False)
        assert past.sessions() == ["s2"]
    claude_code(project, "s1", "More on the quokka")
    past.catch_up()
    assert past.sessions() == ["s2"]
    assert past.files_holding("quokka") == []


def test_an_isolated_project_is_seen_only_from_inside(past, project, blog):
    claude_code(blog, "client", "The quokka")
    claude_code(project, "wandering", "Start here")
    past.engine.isolate(blog)
    claude_code(project, "wandering", "The quokka again", cwd=str(blog), days=0.5)
    past.catch_up()
    assert past.sessions("quokka", everywhere=True) == past.sessions("quokka", project=None) == []
    assert past.texts("wandering") == ["Start here"]
    with pytest.raises(InputError, match="no conversation"):
        past.turns("client")
    assert set(past.sessions("quokka", project=blog, everywhere=True)) == {"client", "wandering"}
    past.engine.isolate(blog, on=False)
    assert len(past.sessions("quokka", project=None)) == 2


def test_a_forgotten_conversation_is_in_no_file_and_never_comes_back(past, project, home):
    claude_code(project, "first-id", "The quokka", assistant("A quokka!"))
    claude_code(project, "second-id", "Ordinary", days=2)
    past.catch_up()
    assert "quokka" in past.conversation().prompt("Hello").standing
    assert "for good: first-id" in truemem("forget", "--conversation", "first").stdout
    assert "quokka" not in past.conversation().standing()
    assert past.files_holding("quokka") == []
    (home / "archive.db").unlink()
    shutil.rmtree(home / "backups" / "archive")
    claude_code(project, "first-id", "The quokka again")
    past.catch_up()
    assert past.sessions() == ["second-id"]
    assert "no conversation 'nothing'" in truemem("forget", "--conversation", "nothing", status=1).stderr


@pytest.mark.parametrize("archive", ["on", "switched off", "made later"])
def test_a_purge_removes_its_sentence_wherever_it_was_repeated(past, project, monkeypatch, archive):
    steps = (
        f"Hello there. {DECISION} Now add a test.",
        assistant("Noted: we decided to use **Zanzibar** for the permissions!"),
    )
    path = claude_code(project, "s1", *steps)
    monkeypatch.setenv("TRUE_MEM_ARCHIVE", "0" if archive == "made later" else "1")
    truemem("backfill", "--yes")
    past.conversation().prompt("Hello")
    monkeypatch.setenv("TRUE_MEM_ARCHIVE", "1" if archive == "on" else "0")
    truemem("forget", "--purge", stored()[DECISION].id)
    assert past.files_holding("zanzibar") == []
    monkeypatch.setenv("TRUE_MEM_ARCHIVE", "1")
    path.write_bytes(b"\n" + path.read_bytes())
    past.catch_up()
    assert past.texts("s1") == ["Hello there. [purged]. Now add a test.", "Noted: [purged]!"]
    assert past.sessions("test") == ["s1"]
    assert past.files_holding("zanzibar") == []


WORDS = st.lists(st.sampled_from(["use", "We", "tabs", "数据库", "straße", "x1"]), min_size=1, max_size=4).map(" ".join)


@given(sentence=WORDS, before=st.text("abc .\n"), after=st.text("abc .\n"))
def test_an_eraser_takes_out_its_sentence_and_nothing_else(sentence, before, after):
    erase = Eraser([erasure_of(sentence)])
    assert erase(f"{before} {sentence.upper().replace(' ', ', ')} {after}") == f"{before} [purged] {after}"


def test_the_age_limit_removes_old_conversations_and_raising_it_brings_them_back(past, project):
    claude_code(project, "old", "The quokka", days=100)
    claude_code(project, "new", "Ordinary")
    past.catch_up()
    truemem("config", "set", "archiveDays", "30")
    assert past.sessions() == ["new"]
    past.catch_up()
    assert "archive.db" not in past.files_holding("quokka")
    truemem("config", "set", "archiveDays", "0")
    past.catch_up()
    assert past.sessions() == ["new", "old"]
    assert "0 or more" in truemem("config", "set", "archiveDays", "soon", status=1).stderr


def test_its_files_are_the_owners_alone(past, project, home):
    claude_code(project, "s1", "Hello")
    past.catch_up()
    assert [path.name for path in home.rglob("*") if path.stat().st_mode & 0o077] == []
