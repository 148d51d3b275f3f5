"""Reflection that races, dies or meets a full disk. A message is marked as read together with its effect."""

import os
import shutil
import sqlite3
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from support.command_line import stored, truemem
from support.interruptions import COMMAND, FAULTS, Trial
from support.scripted_reflection import ScriptedModel, add, answer
from support.stores import files_holding, sql
from support.transcripts import claude_code

from truemem.engine import Engine
from truemem.errors import StoreError
from truemem.hosts.reflecting import _reflect_on_the_latest, gather
from truemem.hosts.registry import all_hosts
from truemem.reflection.run import ANY_HOST, ModelAccess, Options
from truemem.store.connection import Connection

#: What was typed in each project, and so goes into one request, with the memory that the model makes of it.
SAID = {
    "shop": {"ugh, var again, stop that": "Never use var.", "prices in cents pls": "Keep prices in cents."},
    "blog": {"drafts go to the falcon folder, ok": "Put drafts in the falcon folder."},
}
PROPOSALS = [add(text, quote) for said in SAID.values() for quote, text in said.items()]
ALL = sorted(proposal["text"] for proposal in PROPOSALS)
REFLECT = ["reflect", "--yes", "--all"]


@pytest.fixture(autouse=True)
def model(tmp_path, project, monkeypatch):
    scripted = ScriptedModel(tmp_path / "model")
    scripted.proposes(*PROPOSALS)
    monkeypatch.setenv("TRUE_MEM_REFLECT_WITH", scripted.command)
    monkeypatch.chdir(project)
    for days, (name, said) in zip((2, 1), SAID.items(), strict=True):
        (tmp_path / name).mkdir(exist_ok=True)
        claude_code(tmp_path / name, name, *said, days=days)
    with Engine() as engine:
        engine.sync()
    return scripted


def reflect(engine, before_reply=lambda prompt: None):
    """A run in this process. Returns the prompts that the model got."""
    prompts = []

    def ask(prompt):
        prompts.append(prompt)
        before_reply(prompt)
        return answer(prompt, PROPOSALS)

    with engine.reflecting(None, Options(everywhere=True)) as job:
        gather(engine, job, all_hosts())
        job.plan({ANY_HOST: ModelAccess(ask)})
        list(job.run())
    return prompts


def assert_whole_or_absent_and_then_finished(home):
    learned = set(stored())
    with Engine() as engine:
        sent = "".join(reflect(engine))
    for said in SAID.values():
        assert {(text in learned, quote in sent) for quote, text in said.items()} in ({(True, False)}, {(False, True)})
    assert sql(home, "SELECT summary, times_said FROM memory_units ORDER BY 1") == [(text, 1) for text in ALL]


def test_an_interrupted_run_leaves_each_answer_whole_or_absent(child, long, home):
    trial = Trial(child, long, [home], COMMAND, *REFLECT)
    assert sorted(stored()) == ALL
    for fault in FAULTS:
        for has_ended_well in trial.interruptions(fault, quick=1):
            assert stored() or not has_ended_well
            assert_whole_or_absent_and_then_finished(home)


def test_a_run_that_is_killed_at_any_statement_leaves_each_answer_whole_or_absent(deaths, home):
    def prepare(point):
        shutil.rmtree(home)
        truemem("list")
        return REFLECT

    for _ in deaths(COMMAND, prepare, quick=1):
        assert_whole_or_absent_and_then_finished(home)


def test_a_write_that_fails_once_leaves_each_answer_whole_or_absent(home, tmp_path, monkeypatch, long):
    """At a full disk SQLite may roll the transaction back by itself, and whatever came after would then stand alone."""
    saved, query, writes, failing = shutil.copytree(home, tmp_path / "saved"), Connection.query, [], 0

    def fail_once(self, sql, *arguments, **options):
        if sql.startswith(("INSERT", "UPDATE", "DELETE", "COMMIT")):
            writes.append(sql)
            if len(writes) == failing:
                self.raw.rollback()
                raise self.translated(sqlite3.OperationalError("database or disk is full"))
        return query(self, sql, *arguments, **options)

    while len(writes) >= failing:
        failing, writes = failing + (1 if long else 7), []
        shutil.rmtree(home)
        shutil.copytree(saved, home)
        with monkeypatch.context() as patch, suppress(StoreError), Engine() as engine:
            patch.setattr(Connection, "query", fail_once)
            reflect(engine)
        assert_whole_or_absent_and_then_finished(home)
    assert failing > 20


def test_a_run_that_cannot_write_the_models_files_says_so_and_leaves_the_messages_unread(home, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("tempfile.tempdir", str(home / "nowhere"))
        assert "nowhere" in truemem(*REFLECT, status=1).stderr
    assert_whole_or_absent_and_then_finished(home)


def test_a_failed_run_under_a_clock_that_was_a_year_ahead_stops_no_later_one(home, tmp_path, monkeypatch):
    ahead = datetime.now(UTC) + timedelta(days=365)
    transcript = claude_code(tmp_path / "shop", "ahead", "the cart is empty again", days=-365)
    os.utime(transcript, (ahead.timestamp(),) * 2)
    with monkeypatch.context() as patch, Engine(clock=lambda: ahead) as engine:
        patch.setattr("truemem.hosts.history._CLOCK_ERROR", timedelta(days=366))  # Readers go by the system's clock.
        patch.setenv("TRUE_MEM_REFLECT_WITH", str(tmp_path / "no-such-model"))
        _reflect_on_the_latest(engine)
        assert engine.reflection_usage().last_failure
    with Engine() as engine:
        _reflect_on_the_latest(engine)
    assert sorted(stored()) == ALL


def test_runs_at_once_read_each_message_once(child, model, home):
    for process in [child(COMMAND, *REFLECT) for _ in range(3)]:
        complaint = process.communicate()[1]
        assert process.returncode == 0 or "another process is reflecting" in complaint, complaint
    assert sorted(model.messages) == sorted(proposal["quote"] for proposal in PROPOSALS)
    assert_whole_or_absent_and_then_finished(home)


def test_a_purge_while_the_model_thinks_does_not_come_back_as_a_quote(home):
    with Engine() as engine, Engine() as other:
        secret = other.remember("drafts go to the falcon folder, ok", scope="global").memory.id
        reflect(engine, lambda prompt: "falcon folder" in prompt.partition('"message"')[2] and purge(other, secret))
        reflect(engine)
    assert files_holding(home, "falcon") == []
    assert sorted(stored()) == sorted(SAID["shop"].values())


def purge(engine, *ids):
    for memory_id in ids:
        engine.forget(memory_id, purge=True)


def test_a_change_of_the_users_during_a_run_keeps_its_own_number(home):
    with Engine() as engine, Engine() as other:

        def ask(prompt):
            if learned := other.records(everywhere=True):
                purge(other, *(record.id for record in learned))
                other.remember("Always use tabs.")
                return '{"proposals": []}'
            return answer(prompt, PROPOSALS)

        with engine.reflecting(None, Options(everywhere=True)) as job:
            gather(engine, job, all_hosts())
            job.plan({ANY_HOST: ModelAccess(ask)})
            list(job.run())
        assert other.last_change() == other.own_change
