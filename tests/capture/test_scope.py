"""Where a captured statement holds, in each language."""

from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from truemem.capture import extract, lexicon
from truemem.capture.parsing import profiles
from truemem.globs import as_globs

MONDAY = date(2026, 6, 1)

# A plain rule; a rule about one of the project's things; that rule said for all projects; a rule for today.
RULES = {
    "en": (
        "Never use global variables",
        "Never touch the invoices table",
        "In all projects, never touch the invoices table",
        "Never use global variables today",
    ),
    "it": (
        "Non usare mai variabili globali",
        "Non toccare mai la tabella delle fatture",
        "In tutti i progetti non toccare mai la tabella delle fatture",
        "Non usare mai variabili globali oggi",
    ),
    "es": (
        "Nunca uses variables globales",
        "Nunca toques la tabla de facturas",
        "En todos los proyectos, nunca toques la tabla de facturas",
        "Nunca uses variables globales hoy",
    ),
    "fr": (
        "N'utilise jamais de variables globales",
        "Ne touche jamais à la table des factures",
        "Dans tous les projets, ne touche jamais à la table des factures",
        "N'utilise jamais de variables globales aujourd'hui",
    ),
    "de": (
        "Verwende niemals globale Variablen",
        "Ändere niemals die Tabelle mit den Rechnungen",
        "Ändere in allen Projekten niemals die Tabelle mit den Rechnungen",
        "Verwende heute niemals globale Variablen",
    ),
    "pt": (
        "Nunca use variáveis globais",
        "Nunca mexa na tabela de faturas",
        "Em todos os projetos, nunca mexa na tabela de faturas",
        "Nunca use variáveis globais hoje",
    ),
    "nl": (
        "Gebruik nooit globale variabelen",
        "Wijzig nooit de tabel met facturen",
        "Wijzig in alle projecten nooit de tabel met facturen",
        "Gebruik vandaag nooit globale variabelen",
    ),
    "pl": (
        "Nigdy nie używaj zmiennych globalnych",
        "Nigdy nie zmieniaj tabeli faktur",
        "We wszystkich projektach nigdy nie zmieniaj tabeli faktur",
        "Nigdy nie używaj dzisiaj zmiennych globalnych",
    ),
    "tr": (
        "Asla global değişken kullanma",
        "Asla fatura tablosunu kullanma",
        "Tüm projelerde asla fatura tablosunu kullanma",
        "Bugün asla global değişken kullanma",
    ),
    "ru": (
        "Никогда не используй глобальные переменные",
        "Никогда не трогай таблицу счетов",
        "Во всех проектах никогда не трогай таблицу счетов",
        "Сегодня никогда не используй глобальные переменные",
    ),
    "ja": (
        "グローバル変数は絶対に使わないで",
        "請求テーブルは絶対に変更しないで",
        "すべてのプロジェクトで請求テーブルは絶対に変更しないで",
        "今日はグローバル変数は絶対に使わないで",
    ),
    "zh": (
        "永远不要使用全局变量",
        "永远不要修改发票表",
        "在所有项目中永远不要修改发票表",
        "今天绝对不要使用全局变量",
    ),
    "ko": (
        "전역 변수는 절대 쓰지 마",
        "청구 테이블은 절대 수정하지 마",
        "모든 프로젝트에서 청구 테이블은 절대 수정하지 마",
        "오늘은 전역 변수는 절대 쓰지 마",
    ),
    "ar": (
        "لا تستخدم المتغيرات العامة أبدا",
        "لا تعدل جدول الفواتير أبدا",
        "في كل المشاريع لا تعدل جدول الفواتير أبدا",
        "لا تستخدم المتغيرات العامة أبدا اليوم",
    ),
    "hi": (
        "कभी भी global variables इस्तेमाल मत करना",
        "invoices table को कभी मत बदलना",
        "सभी प्रोजेक्ट्स में invoices table को कभी मत बदलना",
        "आज global variables कभी इस्तेमाल मत करना",
    ),
}


def only(text):
    [statement] = extract(text, today=MONDAY)
    return statement


def test_every_language_has_a_lexicon_with_every_list():
    assert set(lexicon.codes()) == set(profiles()) == set(RULES)
    english = lexicon.pattern_lists(lexicon.read_tables("en")).keys()
    for code in lexicon.codes():
        assert lexicon.pattern_lists(lexicon.read_tables(code)).keys() == english, code


@pytest.mark.parametrize("code", RULES)
def test_a_rule_travels_only_if_it_is_plain_or_says_so(code):
    found = [(statement.scope, statement.until) for statement in map(only, RULES[code])]
    assert found == [("global", None), ("project", None), ("global", None), ("project", MONDAY)]


@pytest.mark.parametrize("code", RULES)
@given(name=st.from_regex(r"[bcdfgk][qxz]{2}[aeiou][bdgk][qxz]", fullmatch=True))
def test_an_unknown_name_keeps_any_rule_in_its_project(code, name):
    assert all(statement.scope == "project" for statement in extract(f"{name} {RULES[code][0]}"))


@pytest.mark.parametrize(
    "text",
    [
        "It's a prototype for the trade fair. Never use global variables.",
        "Never use global variables, the kiosk reloads them",
        "## Checkout\nNever use global variables",
        "Never use global variables, not for all projects though",
        "For all projects of this client, never use global variables",
    ],
)
def test_what_stands_beside_a_plain_rule_can_keep_it_in_the_project(text):
    assert {statement.scope for statement in extract(text)} == {"project"}


def test_under_a_lead_for_all_projects_an_item_that_names_a_place_stays():
    found = extract("Remember this for all projects:\n- never use eval\n- in this repo, use tabs")
    assert [statement.scope for statement in found] == ["global", "project"]


@pytest.mark.parametrize(
    ("text", "paths"),
    [
        ("In packages/web, never use default exports", ("packages/web/**",)),
        ("Never use tabs in YAML files", ("**/*.yaml", "**/*.yml")),
        ("Always use upper case keywords in *.sql", ("**/*.sql",)),
        ("Always put tests in tests/unit", ()),
        ("Never edit src/schema.ts", ()),
        ("Never use print outside scripts/", ()),
    ],
)
def test_a_limit_to_a_folder_or_file_type_gives_paths_and_a_mention_does_not(text, paths):
    assert only(text).paths == paths


@given(st.text("ab./*-_ ", min_size=1, max_size=14))
def test_every_inferred_path_is_a_valid_glob(written):
    for statement in extract(f"In {written} folder, never use eval"):
        assert len(as_globs(statement.paths)) == len(statement.paths)
