import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from truemem.text.terms import MAX_TERM_CHARS, terms


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Migrations", "migration"),
        ("deploying", "deployed"),
        ("the user's basket", "user basket"),
        ("déploiement", "DEPLOIEMENT"),
        ("l'application", "application"),
        ("Größe", "grosse"),
        ("błąd", "blad"),
        ("İSTANBUL yazılım", "istanbul yazilim"),
        ("миграции", "миграция"),
        ("ёлка", "елка"),
        ("والفاتورة", "الفاتورة"),
        ("فَاتُورَة", "فاتورة"),
        ("फ़ाइलें", "फाइल"),
        ("청구서를", "청구서"),
        ("ｐｎｐｍ", "pnpm"),
        ("サーバー", "サーバ"),
        ("getUserId", "get_user_id"),
        ("הַבְּדִיקָה", "הבדיקה"),
    ],
)
def test_forms_of_a_word_give_the_same_terms(one, other):
    assert terms(one) == terms(other) != []


@pytest.mark.parametrize(
    ("identifier", "word"),
    [
        ("parseHTTPResponse", "http"),
        ("MAX_RETRY_COUNT", "retries"),
        ("src/billing/invoice.ts", "invoices"),
        ("--frozen-lockfile", "lockfile"),
        ("@tanstack/react-query", "tanstack"),
        ("listURLs", "urls"),
        ("使用pnpm安装", "pnpm"),
    ],
)
def test_an_identifier_holds_its_words(identifier, word):
    assert terms(word)[0] in terms(identifier)


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("สำรองฐานข้อมูลทุกคืน", "ฐานข้อมูล"),
        ("ห้ามจอดรถหน้าอาคาร", "รถ"),
        ("ปุ่มต้องเป็นสีเขียว", "สี"),
        ("ใช้pnpmติดตั้ง", "pnpm"),
        ("ສຳຮອງຖານຂໍ້ມູນທຸກຄືນ", "ຂໍ້ມູນ"),
        ("បម្រុងទុកទិន្នន័យរាល់យប់", "ទិន្នន័យ"),
        ("ဖိုင်ကိုညတိုင်းသိမ်းပါ", "ဖိုင်"),
        ("וכשהגיבוי", "גיבוי"),
        ("מהשרת", "שרת"),
        ("בדף", "דף"),
        ("ב-Docker", "docker"),
    ],
)
def test_a_word_is_held_by_text_that_runs_into_it(text, word):
    assert terms(word)[0] in terms(text)


@pytest.mark.parametrize("word", ["بيانات", "خادم", "وثيقة", "إعدادات", "فرع"])
def test_an_arabic_word_is_held_after_any_prefix(word):
    for prefix in ("و", "ف", "ب", "ك", "ل", "ول", "ال", "وال", "فال", "بال", "كال", "لل", "وبال"):
        assert terms(word)[0] in terms(prefix + word)


def test_thai_words_that_differ_by_a_tone_mark_stay_apart():
    assert set(terms("ข้าว")) != set(terms("ข่าว"))


def test_names_that_differ_by_a_sign_stay_apart():
    assert terms("C++ C# F# k8s") == ["c++", "c#", "f#", "k8s"]


def test_a_hindi_word_is_not_cut_at_its_vowel_signs():
    assert len(terms("डेटाबेस")) == 1


@pytest.mark.parametrize(
    "text", ["", "the and of it", "merci, et toi ?", "спасибо", "谢谢", "ขอบคุณครับ", "תודה", "... !!! \0"]
)
def test_grammar_and_thanks_give_no_terms(text):
    assert terms(text) == []


@given(st.text(st.characters(), max_size=200) | st.text("เกาำ้ក្ែကု္ושהָوال", max_size=200))
def test_any_text_gives_short_terms_without_white_space(text):
    assert all(0 < len(term) <= MAX_TERM_CHARS and term.split() == [term] for term in terms(text))


@given(st.text("aeZéñüçłıйё한글ガ漢字 _", max_size=40))
def test_composed_and_decomposed_text_agree(text):
    assert terms(unicodedata.normalize("NFD", text)) == terms(unicodedata.normalize("NFC", text))
