"""Explicit requests to remember."""

import unicodedata

import pytest

from truemem.capture import extract
from truemem.models import MAX_MEMORY_CHARS

GLOBAL_WORDS = {
    "Remember that I use pnpm": ["always", "everywhere", "for all projects", "in every project", "globally"],
    "Ricordati che uso pnpm": ["sempre", "ovunque", "per tutti i progetti", "in ogni progetto", "globalmente"],
    "Recuerda que uso pnpm": ["siempre", "en todas partes", "para todos los proyectos"],
    "Souviens-toi que j'utilise pnpm": ["toujours", "partout", "pour tous les projets"],
    "Merk dir: ich nutze pnpm": ["immer", "überall", "für alle projekte"],
    "Lembre-se que eu uso pnpm": ["sempre", "em todos os projetos"],
}


def requested(text):
    return [(s.text, s.scope) for s in extract(text) if s.explicit and s.sure]


@pytest.mark.parametrize(("lead", "word"), [(lead, word) for lead, words in GLOBAL_WORDS.items() for word in words])
def test_a_global_word_makes_a_request_global(lead, word):
    unaccented = unicodedata.normalize("NFKD", word).encode("ascii", "ignore").decode()
    assert [scope for _, scope in requested(lead)] == ["project"]
    for spelling in (word, word.upper(), unaccented):
        assert [scope for _, scope in requested(f"{lead} {spelling}")] == ["global"]


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Remember this: the cache is in /var/shop", ["the cache is in /var/shop"]),
        ("Please remember to tag releases", ["tag releases"]),
        ("Can you remember that I use fish?", ["I use fish"]),
        ("remember the staging db is read only", ["the staging db is read only"]),
        ("Staging is on port 5433. Remember that.", ["Staging is on port 5433."]),
        ("Remember this:\n- we use pnpm\n- tabs are fine\n\nNow fix the build", ["we use pnpm", "tabs are fine"]),
        ("Remember that CI is slow. Can you fix the header?", ["CI is slow."]),
        ("Remember that data we collected a year ago lives in S3", ["data we collected a year ago lives in S3"]),
        ("Remember that the password is hunter2-fake", ["the password is [REDACTED]"]),
    ],
)
def test_a_request_is_stored_in_the_project_without_its_lead_in(text, kept):
    assert requested(text) == [(each, "project") for each in kept]


@pytest.mark.parametrize(
    "lead",
    [
        "Remember this too:",
        "Remember also that",
        "Remember this one:",
        "Remember this for next time too:",
        "Remember this going forward:",
        "Remember for this repo that",
        "Can you also remember that",
        "Make sure to remember that",
        "From now on, remember that",
        "Claude, remember that",
        "Another thing to remember is that",
        "Don't forget this:",
        "Create a memory that",
        "Fix the test and remember that",
    ],
)
def test_a_longer_lead_in_is_cut_whole(lead):
    assert requested(f"{lead} staging runs on port 5433") == [("staging runs on port 5433", "project")]


@pytest.mark.parametrize(
    ("lead", "fact"),
    [
        ("Ricordati anche questo:", "usiamo pnpm"),
        ("Recuerda esto también:", "usamos pnpm"),
        ("También recuerda que", "usamos pnpm"),
        ("Retiens aussi ceci :", "on utilise pnpm"),
        ("Merk dir außerdem:", "wir nutzen pnpm"),
        ("Lembra disso também:", "usamos pnpm"),
        ("还要记住：", "我们用pnpm"),
        ("تذكر هذا أيضا:", "نستخدم pnpm"),
    ],
)
def test_also_belongs_to_the_lead_in(lead, fact):
    assert requested(f"{lead} {fact}") == [(fact, "project")]


def test_a_global_phrase_in_the_lead_in_is_cut_with_it():
    assert requested("Remember for all projects: no emojis") == [("no emojis", "global")]


@pytest.mark.parametrize(
    "text",
    [
        "Remember this:",
        "Remember when we fixed the cache?",
        "Do you remember that we use pnpm?",
        "Add a remember me checkbox",
        "Create a memory that holds 4 bytes",
        "remember that spinner you removed earlier, bring it back",
        "The app should remember that the user logged in",
        "Don't remember this: we use pnpm",
        "```\nRemember this: we use pnpm\n```",
    ],
)
def test_other_uses_of_the_word_are_not_requests(text):
    assert requested(text) == []


@pytest.mark.parametrize(
    ("refusal", "statement"),
    [
        ("I don't want you to remember this:", "I prefer tabs over spaces"),
        ("You don't have to remember this,", "I prefer tabs over spaces"),
        ("Dont store this but", "I prefer tabs over spaces"),
        ("Don't turn this into a rule:", "I prefer tabs over spaces"),
        ("This shouldn't be remembered:", "I prefer tabs over spaces"),
        ("Non c'è bisogno di ricordarlo:", "preferisco i tab agli spazi"),
        ("No tienes que recordar esto:", "prefiero tabs a espacios"),
        ("Je ne veux pas que tu retiennes ça :", "je préfère les tabs aux espaces"),
        ("Ich will nicht, dass du dir das merkst:", "ich bevorzuge Tabs statt Leerzeichen"),
        ("Não quero que você lembre disso:", "eu prefiro tabs a espaços"),
        ("Ik wil niet dat je dit onthoudt:", "ik geef de voorkeur aan tabs"),
        ("Nie chcę, żebyś to pamiętał:", "wolę taby od spacji"),
        ("Bunu hatırlamanı istemiyorum:", "boşluk yerine tab tercih ederim"),
        ("Не хочу, чтобы ты это запоминал:", "я предпочитаю табы пробелам"),
        ("これは覚えてほしくない：", "スペースよりタブが好きです"),
        ("我不希望你记住这个：", "我更喜欢用tab而不是空格"),
        ("이건 기억하지 않았으면 좋겠어:", "나는 스페이스보다 탭을 선호해"),
        ("لا أريدك أن تتذكر هذا:", "أفضل استخدام التاب بدل المسافات"),
        ("मैं नहीं चाहता कि तुम इसे याद रखो:", "मुझे spaces से ज़्यादा tabs पसंद हैं"),
    ],
)
def test_a_refusal_in_other_words_withholds_the_message(refusal, statement):
    assert extract(statement)
    assert extract(f"{refusal} {statement}") == []


def test_a_request_longer_than_a_memory_is_split_and_loses_nothing():
    words = [f"service{number}" for number in range(400)]
    texts = [text for text, _ in requested("Remember this: " + " ".join(words))]
    assert max(map(len, texts)) <= MAX_MEMORY_CHARS
    assert " ".join(texts).split() == words
