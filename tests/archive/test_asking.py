"""Which prompts point at an earlier conversation, and what they ask about."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from truemem.archive.asking import points_at_past, subject_terms
from truemem.text.terms import terms

# Where did we leave off? What did we decide about Redis? Run the tests before you commit. Show last week's orders.
LANGUAGES = {
    "en": "Where did we leave off?|What did we decide about Redis?|run the tests before you commit"
    "|show last week's orders",
    "it": "Dove eravamo rimasti?|Cosa abbiamo deciso su Redis?|esegui i test prima del commit"
    "|mostra gli ordini della settimana scorsa",
    "es": "¿Dónde lo dejamos?|¿Qué decidimos sobre Redis?|ejecuta las pruebas antes|muestra los pedidos de ayer",
    "fr": "Où en étions-nous ?|Qu'avons-nous décidé pour Redis ?|lance les tests avant|montre les commandes d'hier",
    "de": "Wo waren wir stehengeblieben?|Was haben wir zu Redis entschieden?|teste vor dem Commit"
    "|zeig die Bestellungen von gestern",
    "pt": "Onde paramos?|O que decidimos sobre o Redis?|rode os testes antes|mostre os pedidos de ontem",
    "nl": "Waar waren we gebleven?|Wat hebben we over Redis besloten?|draai eerst de tests|toon de orders van gisteren",
    "pl": "Na czym skonczylismy?|Co ustaliliśmy o Redis?|uruchom wcześniej testy|pokaż zamówienia z wczoraj",
    "tr": "Nerede kalmıştık?|Redis hakkında ne karar verdik?|önce testleri çalıştır|geçen hafta siparişlerini göster",
    "ru": "На чём мы остановились?|Что мы решили насчёт Redis?|запусти тесты раньше|покажи заказы за вчера",
    "ja": "前回どこまでやった？|Redisについて何を決めましたか？|コミットの前にテストして|先週の注文を表示して",
    "zh": "我们上次做到哪了？|关于Redis我们决定了什么？|我们提交之前先跑测试|显示上周的订单",
    "ko": "어디까지 했었지?|Redis에 대해 뭘 결정했지?|커밋 전에 테스트 돌려줘|지난주 주문 보여줘",
    "ar": "أين توقفنا؟|ماذا قررنا بشأن Redis؟|شغل الاختبارات قبل الدفع|اعرض طلبات الأسبوع الماضي",
    "hi": "हमने कहाँ छोड़ा था?|हमने Redis के बारे में क्या तय किया?|पहले टेस्ट चलाओ|पिछले हफ्ते के ऑर्डर दिखाओ",
}


@pytest.mark.parametrize("language", LANGUAGES)
def test_each_language_tells_a_question_about_the_past_and_its_subject(language):
    prompts = LANGUAGES[language].split("|")
    assert [points_at_past(prompt) for prompt in prompts] == [True, True, False, False]
    assert subject_terms(prompts[0]) == []
    assert subject_terms(prompts[1]) == terms("Redis")


@pytest.mark.parametrize(
    "prompt",
    [
        "how did we fix this before?",
        "Deploy it like last time.",
        "remember when we moved the queue?",
        "Add the index, as we discussed yesterday",
        "have we seen this error before",
        "what were we working on",
        "use the flag you suggested last week",
        "It's in our previous conversation",
        "OK, the last time we deployed it took an hour",
        "do what we did last time",
    ],
)
def test_a_prompt_that_refers_to_earlier_work_points_at_the_past(prompt):
    assert points_at_past(prompt)


@pytest.mark.parametrize(
    "prompt",
    [
        "",
        "did you run the tests?",
        "undo the last commit",
        "did we fix it?",
        "we decided to use pnpm",
        "remember that we use tabs",
        "remember how we name files: kebab-case",
        "we agreed on tabs, which is what the linter wants",
        "Wir haben entschieden, dass wir pnpm nehmen, wie alle",
        "can we leave off the trailing comma?",
        "what should we do before we deploy?",
        "we should fix yesterday's bug",
        "how many orders did we get last week?",
        "delete the file you made earlier",
        "do it as we discussed above",
        "store the last time the user logged in",
        "cache the last time we polled the API",
        "load the previous conversation when we open the panel",
        "restore the previous session on login",
        'label the button "Pick up where you left off"',
        "What did the linter say? We ship on Friday.",
    ],
)
def test_other_prompts_do_not(prompt):
    assert not points_at_past(prompt)


def test_only_the_ends_of_a_long_prompt_are_read():
    paste, question = "a line of the log\n" * 10_000, "how did we fix this before?\n"
    assert points_at_past(question + paste)
    assert points_at_past(paste + question)
    assert not points_at_past(paste + question + paste)


@pytest.mark.parametrize(
    ("question", "subject"),
    [
        ("what did we decide?", ""),
        ("what did we decide about the cache?", "cache"),
        ("Remind me what we were working on last time.", ""),
        ("what happened with the left join and the response time?", "left join response time"),
        ("did we discuss last_session or chat.py?", "last_session chat.py"),
        ("我们之前讨论过缓存吗", "缓存"),
    ],
)
def test_the_subject_is_what_is_left_of_a_question(question, subject):
    assert subject_terms(question) == terms(subject)


@given(st.text(max_size=80) | st.lists(st.sampled_from(" ".join(LANGUAGES.values()).split())).map(" ".join))
def test_any_text_is_read(text):
    assert points_at_past(text) in (True, False)
    assert all(subject_terms(text))
