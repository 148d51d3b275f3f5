"""What a query finds, and what is relevant enough to be sent unasked."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from truemem.search.scoring import PassageIndex

INVOICES = "Invoices are numbered without gaps"

# A memory, another on a different subject, a prompt that shares an inflected word with the first, and small talk.
LANGUAGES = {
    "en": ("Parcels are weighed at the depot", "Fonts are self-hosted", "who weighs a parcel?", "thanks, go on"),
    "it": ("Le spedizioni partono il lunedì", "I caratteri sono locali", "annulla la spedizione", "grazie mille"),
    "es": ("Los almacenes cierran pronto", "Las fuentes son locales", "¿dónde está el almacen?", "vale, gracias"),
    "fr": ("Les livraisons partent le lundi", "Les polices sont locales", "annule la livraison", "merci beaucoup"),
    "de": ("Lieferungen gehen montags raus", "Schriften liegen lokal", "storniere die Lieferung", "danke, weiter"),
    "pt": ("As entregas saem na segunda", "As fontes são locais", "cancele a entrega", "obrigado, perfeito"),
    "nl": ("Leveringen vertrekken op maandag", "Lettertypes staan lokaal", "annuleer de levering", "bedankt, prima"),
    "pl": ("Przesyłki wychodzą w poniedziałek", "Czcionki są lokalne", "anuluj przesylke", "dzięki, dalej"),
    "tr": ("Teslimatlar pazartesi çıkar", "Yazı tipleri yereldir", "teslimatı iptal et", "teşekkürler, devam et"),
    "ru": ("Посылки уходят в понедельник", "Шрифты лежат локально", "отмени посылку", "спасибо, продолжай"),
    "ja": ("配送は月曜日に出ます", "フォントはローカルにあります", "配送をキャンセルして", "ありがとう、続けて"),
    "zh": ("包裹每周一发出", "字体放在本地", "帮我取消这个包裹", "谢谢，继续"),
    "ko": ("배송은 월요일에 나갑니다", "글꼴은 로컬에 있습니다", "배송을 취소해줘", "고마워요, 계속해줘"),
    "ar": ("الشحنات تخرج يوم الاثنين", "الخطوط محلية", "ألغ الشحنة", "شكرا، تابع"),
    "hi": ("पार्सलों को सोमवार को भेजते हैं", "फ़ॉन्ट लोकल हैं", "पार्सल रद्द करो", "धन्यवाद, जारी रखो"),
}


@pytest.mark.parametrize("language", LANGUAGES)
def test_each_language_recalls_its_subject_and_nothing_for_small_talk(rig, language):
    wanted, other, prompt, small_talk = LANGUAGES[language]
    rig.add(wanted, other, small_talk)
    assert rig.sent(prompt)[0] == wanted
    assert other not in rig.found(prompt)
    assert rig.sent(small_talk) == []


@pytest.mark.parametrize(
    ("memory", "prompt"),
    [
        ("Never call resolveTenantId in a loop", "where do we look up the tenant?"),
        ("Discounts are rounded down", "fix applyDiscount"),
        ("fetch_exchange_rates is cached", "is fetchExchangeRates slow?"),
        ("Die Versandkostenpauschale ist fest", "ändere die Versandkosten"),
        ("Kubernetes pods get two gigabytes", "resize the k8s node"),
        ("Passwords are hashed with argon2", "смени алгоритм для пароля"),
        ("Passwords are hashed with argon2", "パスワードの保存方法は？"),
        ("マイグレーションは手で書く", "write a migration"),
    ],
)
def test_identifiers_compounds_and_other_words_for_a_thing_are_matched(shop, memory, prompt):
    shop.add(memory)
    assert shop.sent(prompt)[0] == memory


def test_the_word_itself_ranks_above_a_synonym(rig):
    rig.add("The db runs locally", "The database runs remotely")
    assert rig.found("db") == ["The db runs locally", "The database runs remotely"]


def test_part_of_a_japanese_word_is_not_taken_for_its_translation(shop):
    assert shop.found("データ") == []


@pytest.mark.parametrize("prompt", ["thanks", "ok, that works fine now", "yes go ahead", "use the other one", "👍"])
def test_an_idle_prompt_is_sent_nothing(shop, prompt):
    assert shop.sent(prompt) == []


def test_a_search_finds_everyday_words_that_the_floor_holds_back(shop):
    assert shop.found("small") == ["I prefer small functions"]
    assert shop.sent("small") == []


def test_a_store_of_one_memory_recalls_it(rig):
    rig.add(INVOICES)
    assert rig.sent("how do invoices work?") == [INVOICES]


def test_a_rare_word_outweighs_a_common_one_in_a_large_store(rig):
    rig.add(INVOICES, *(f"Service {number} reports latency" for number in range(14_000)))
    assert rig.found("service latency of invoices")[0] == INVOICES
    assert rig.found("service 13007 latency")[0] == "Service 13007 reports latency"


@pytest.mark.parametrize("lines", [30, 3000, 150_000])
@pytest.mark.parametrize("place", [0, 0.5, 1])
def test_a_request_is_found_anywhere_in_a_long_paste(shop, lines, place):
    paste = [
        f"12:00:{number} WARN [pool-{number}] at com.acme.Runner.tick(Runner.java:{number})" for number in range(lines)
    ]
    paste.insert(int(lines * place), "Why does the invoice have a gap?")
    assert shop.sent("\n".join(paste))[0] == INVOICES


def test_only_global_memories_and_the_projects_own_are_found(rig):
    rig.add("global invoices")
    rig.add("shop invoices", project="/shop")
    rig.add(*(f"invoices invoices {number}" for number in range(500)), project="/blog")
    for status in ("candidate", "superseded", "forgotten", "decayed"):
        rig.add(f"{status} invoices", status=status)
    assert set(rig.found("invoices", project="/shop")) == {"global invoices", "shop invoices"}
    assert rig.found("invoices") == rig.found("invoices", project="/new") == ["global invoices"]


def test_memories_formed_beside_a_hit_are_found_but_not_sent(rig):
    rig.add("Said a day earlier", session="a", hours=-24)
    rig.add(INVOICES, "The auditors asked for that", session="a")
    rig.add("Said in another conversation", session="b")
    assert rig.found("invoices") == [INVOICES, "The auditors asked for that"]
    assert rig.sent("invoices") == [INVOICES]


def test_a_neighbour_in_another_project_stays_hidden(rig):
    rig.add(INVOICES, session="a")
    rig.add("The auditors asked for that", session="a", project="/blog")
    assert rig.found("invoices", project="/shop") == [INVOICES]


def test_hits_are_limited_and_their_relevance_falls_from_one(rig):
    rig.add(*(f"invoices {'and parcels ' * (number % 2)}{number}" for number in range(400)))
    relevance = [hit.relevance for hit in rig.searcher.search("invoices parcels", project=None, limit=300)]
    assert len(relevance) == 300
    assert relevance == sorted(relevance, reverse=True)
    assert relevance[0] == 1 > relevance[-1] > 0
    assert rig.found("invoices", limit=0) == []


def test_neighbours_include_candidates_and_start_with_the_same_text(shop):
    shop.add("We use pnpm", status="candidate")
    shop.add("!!!", "Install with yarn")

    def near(text, **more):
        return [each.id for each in shop.searcher.neighbours(text, project=None, limit=5, **more)]

    assert near("We use pnpm") == ["We use pnpm", "We use pnpm workspaces"]
    assert near("!!!") == ["!!!"]
    assert "Install with yarn" in near("We use pnpm", hints=["yarn"])


@pytest.mark.parametrize("ranker", ["bm25", "jaccard"])
def test_candidates_are_found_among_many_memories_and_only_in_their_project(rig, ranker):
    rig.set(ranker=ranker)
    rig.add(*(f"invoices for parcels {number}" for number in range(500)), project="/shop")
    rig.add("invoices go out monthly", "invoices for parcels are late", "use tabs", project="/shop", status="candidate")
    rig.add("global invoices", status="candidate")
    rig.add("invoices for parcels", project="/blog", status="candidate")
    found = rig.searcher.candidates("invoices for parcels", project="/shop", limit=5)
    assert found[0] == "invoices for parcels are late"
    assert set(found[1:]) == {"invoices go out monthly", "global invoices"}


def test_jaccard_scores_are_word_overlap(rig):
    rig.add("the red van", "the red red bus stops here", "vans")
    assert "vans" in rig.found("van")
    rig.set(ranker="jaccard")
    hits = rig.searcher.search("The red van", project=None, limit=5)
    assert [(hit.id, hit.relevance) for hit in hits] == [
        ("the red van", 1),
        ("the red red bus stops here", pytest.approx(2 / 6)),
    ]
    assert rig.sent("the") == []


HOSTILE = {
    "empty": "",
    "blank": " \n\t",
    "quotes": "\"'`",
    "operators": 'NEAR(a b) OR "c* AND -d:^e',
    "sql": "'; DROP TABLE memory_units; --",
    "pattern": "(a+)+[\\",
    "nul": "\0a\0",
    "surrogate": "\ud800",
    "one word": "x" * 10_000_000,
    "words": "ab " * 3_400_000,
    "lines": "\n" * 10_000_000,
    "han": "漢" * 3_400_000,
    "accents": "e" + "\u0301" * 1_000_000,
}


@pytest.mark.parametrize("ranker", ["bm25", "jaccard"])
@pytest.mark.parametrize("name", HOSTILE)
def test_any_query_is_only_text(shop, name, ranker):
    shop.set(ranker=ranker)
    assert shop.sent(HOSTILE[name]) == []
    assert INVOICES in shop.found(f"{HOSTILE[name]} invoices numbered")
    assert len(shop.searcher.neighbours(HOSTILE[name], project=None, limit=3)) <= 3


@given(st.lists(st.text(max_size=30), max_size=8), st.text(max_size=600), st.booleans())
def test_any_passages_and_query_give_distinct_hits_in_order(passages, query, floor):
    hits = PassageIndex(passages).search(query + " ".join(passages[:1]), limit=5, floor=floor)
    assert len({hit.number for hit in hits}) == len(hits) <= min(5, len(passages))
    assert all(hit.score > 0 for hit in hits)
    assert hits == sorted(hits, key=lambda hit: -hit.score)
