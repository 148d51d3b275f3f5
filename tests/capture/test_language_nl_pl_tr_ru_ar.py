"""Dutch, Polish, Turkish, Russian and Arabic, on sentences that are not in the training corpus."""

import pytest

from truemem.capture import explain, extract
from truemem.capture.parsing import detect, parse
from truemem.capture.words import split_words
from truemem.models import Scope

LASTING = {
    "constraint": {
        "nl": "Gebruik nooit eval in productiecode",
        "pl": "Nigdy nie używaj eval w kodzie produkcyjnym",
        "tr": "Üretim kodunda asla eval kullanma",
        "ru": "Никогда не используй eval в боевом коде",
        "ar": "لا تستخدم eval أبداً في كود الإنتاج",
    },
    "preference": {
        "nl": "Ik werk liever met kleine pure functies",
        "pl": "Wolę małe czyste funkcje od klas",
        "tr": "Sınıflar yerine küçük saf fonksiyonları tercih ederim",
        "ru": "Я предпочитаю маленькие чистые функции",
        "ar": "أنا أفضل الدوال الصغيرة على الكلاسات",
    },
    "learning": {
        "nl": "Ik heb geleerd dat sqlite foreign keys standaard negeert",
        "pl": "Odkryłem, że sqlite domyślnie ignoruje klucze obce",
        "tr": "Sqlite'ın yabancı anahtarları varsayılan olarak yok saydığını öğrendim",
        "ru": "Выяснилось, что sqlite по умолчанию игнорирует внешние ключи",
        "ar": "اكتشفت أن sqlite يتجاهل المفاتيح الأجنبية افتراضياً",
    },
    "procedural": {
        "nl": "Draai de typechecker voor elke push",
        "pl": "Przed każdym pushem uruchamiaj mypy",
        "tr": "Her push öncesinde mypy çalıştır",
        "ru": "Перед каждым пушем запускай mypy",
        "ar": "قبل كل push شغل mypy",
    },
    "decision": {
        "nl": "We hebben besloten om nats als berichtenbus te nemen",
        "pl": "Zdecydowaliśmy się na nats jako szynę zdarzeń",
        "tr": "Mesaj kuyruğu olarak nats kullanmaya karar verdik",
        "ru": "Мы решили взять nats как шину событий",
        "ar": "قررنا استخدام nats لنقل الرسائل",
    },
    "semantic": {
        "nl": "Onze backend draait op hetzner",
        "pl": "Nasz backend stoi na hetznerze",
        "tr": "Bizim backend hetzner üzerinde çalışıyor",
        "ru": "Наш бэкенд крутится на hetzner",
        "ar": "مشروعنا مستضاف على hetzner",
    },
    "episodic": {
        "nl": "Vorige week hebben we de zoekindex gemigreerd",
        "pl": "W zeszłym tygodniu przenieśliśmy indeks wyszukiwarki",
        "tr": "Geçen hafta arama indeksini yeni sunucuya taşıdık",
        "ru": "На прошлой неделе мы перенесли поисковый индекс",
        "ar": "الأسبوع الماضي نقلنا فهرس البحث إلى خادم جديد",
    },
}

NEGATIVE = {
    "recall": [
        "Ik herinner me dat we daar altijd yarn gebruikten",
        "Pamiętam, że zawsze używaliśmy tam yarna",
        "Orada hep yarn kullandığımızı hatırlıyorum",
        "Помню, мы там всегда использовали yarn",
        "على ما أذكر كنا نستخدم yarn دائماً",
    ],
    "remind": [
        "Herinner me eraan welke linter we altijd draaien",
        "Przypomnij mi, którego lintera używamy",
        "Hangi linter kullandığımızı bana hatırlat",
        "Напомни, какой линтер мы используем",
        "ذكرني بالأداة التي نستخدمها للفحص",
    ],
    "meta": [
        "De gebruiker geeft de voorkeur aan tabs",
        "Użytkownik preferuje tabulatory w kodzie",
        "Kullanıcı girinti için tab tercih ediyor",
        "Пользователь предпочитает табы",
        "المستخدم يفضل المسافات في الإزاحة",
    ],
    "choice": [
        "Ik heb liever optie 2",
        "Wolę opcję 2",
        "İkinci seçeneği tercih ederim",
        "Предпочитаю второй вариант",
        "أفضل الخيار الثاني",
    ],
    "this_turn": [
        "Gebruik voorlopig geen cache",
        "Na razie nie używaj cache",
        "Şimdilik önbellek kullanma",
        "Пока что не используй кэш",
        "لا تستخدم الكاش هذه المرة",
    ],
    "hypothetical": [
        "Stel dat we altijd deno gebruiken",
        "Załóżmy, że zawsze używamy deno",
        "Diyelim ki hep deno kullanıyoruz",
        "Допустим, мы всегда используем deno",
        "لنفترض أننا نستخدم deno دائماً",
    ],
    "manage": [
        "Verwijder de herinnering over tabs",
        "Usuń wspomnienie o tabulatorach",
        "Hafızandan tab kuralını sil",
        "Удали из памяти правило про табы",
        "احذف قاعدة المسافات من ذاكرتك",
    ],
    "quoted": [
        "Volgens dat artikel moet je nooit mocks gebruiken",
        "Według tego artykułu nigdy nie należy mockować",
        "Makale asla mock kullanmayın diyor",
        "В статье пишут, что никогда не надо мокать",
        "المقال يقول لا تستخدم mocks أبداً",
    ],
}

QUESTIONS = [
    "waarom gebruiken we hier eigenlijk webpack",
    "czy my tu jeszcze mamy webpacka",
    "bu projede hala webpack var mı",
    "зачем нам тут вебпак",
    "هل ما زال webpack ضمن البناء",
]

# The lead-in, the same with a global word, and what is to be remembered.
REQUESTS = [
    ("Onthoud dat", "Onthoud voor alle projecten:", "de poort 8123 is"),
    ("Zapamiętaj, że", "Zapamiętaj dla wszystkich projektów:", "port to 8123"),
    ("Şunu unutma:", "Tüm projeler için şunu hatırla:", "port numarası 8123"),
    ("Запомни, что", "Запомни для всех проектов:", "порт у нас 8123"),
    ("تذكر أن", "تذكر في كل المشاريع:", "المنفذ هو 8123"),
]

WITHHELD = [
    "Onthoud dit niet: ik werk liever met vim",
    "Nie zapamiętuj tego: wolę vima",
    "Bunu hafızana kaydetme: vim tercih ederim",
    "Не запоминай это: я предпочитаю vim",
    "لا تحفظ هذا: أنا أفضل vim",
]

PRODUCT_FEATURES = [
    "onthoud de gekozen tab in localStorage",
    "zapamiętaj wybraną zakładkę w localStorage",
    "son seçilen sekmeyi hatırla",
    "запомни выбранную вкладку в localStorage",
    "احفظ التبويب المختار في localStorage",
]


@pytest.mark.parametrize(
    ("kind", "code", "text"), [(kind, code, text) for kind, texts in LASTING.items() for code, text in texts.items()]
)
def test_a_lasting_statement_is_found_with_its_kind(kind, code, text):
    assert code in detect(split_words(text))
    assert parse(text).find(f"cues.{kind}.strong")
    assert [statement.kind for statement in extract(text)] == [kind]


@pytest.mark.parametrize(("name", "text"), [(name, text) for name, texts in NEGATIVE.items() for text in texts])
def test_a_negative_pattern_drops_the_sentence(name, text):
    assert parse(text).find(f"skip.{name}")
    # A choice is left to the agent.
    assert [found.sure or found.stands_alone for found in extract(text)] == ([False] if name == "choice" else [])


@pytest.mark.parametrize("text", QUESTIONS)
def test_a_question_needs_no_question_mark(text):
    assert [(verdict.layer, verdict.statement) for verdict in explain(text)] == [("question", None)]


@pytest.mark.parametrize(("plain", "everywhere", "fact"), REQUESTS)
def test_a_request_loses_its_lead_in_and_is_global_only_with_a_global_word(plain, everywhere, fact):
    for lead_in, scope in ((plain, Scope.PROJECT), (everywhere, Scope.GLOBAL)):
        assert [(s.text, s.scope, s.explicit) for s in extract(f"{lead_in} {fact}")] == [(fact, scope, True)]


@pytest.mark.parametrize("text", WITHHELD)
def test_what_the_user_withholds_is_dropped(text):
    assert {(verdict.layer, verdict.statement) for verdict in explain(text)} == {("privacy", None)}


@pytest.mark.parametrize("text", PRODUCT_FEATURES)
def test_a_feature_that_remembers_is_not_a_request(text):
    assert not any(statement.sure for statement in extract(text))
