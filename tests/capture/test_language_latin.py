"""Italian, Spanish, French, Portuguese and German, on sentences that are not in the training corpus."""

import pytest

from truemem.capture import explain, extract

KINDS = ("constraint", "preference", "learning", "procedural", "decision", "semantic", "episodic")
ONE_OF_EACH_KIND = {
    "it": (
        "Non usare mai eval nel codice",
        "Preferisco le virgolette doppie a quelle singole",
        "Ho imparato che redis non salva su disco di default",
        "Prima di ogni rilascio aggiorna il changelog",
        "Abbiamo deciso di usare Kafka per gli eventi",
        "Il nostro backend usa FastAPI e Celery",
        "Ieri abbiamo migrato i log su Grafana",
    ),
    "es": (
        "Nunca uses eval en el código",
        "Prefiero las comillas dobles a las simples",
        "Aprendí que redis no guarda en disco por defecto",
        "Antes de cada release actualiza el changelog",
        "Decidimos usar Kafka para los eventos",
        "Nuestro backend usa FastAPI y Celery",
        "Ayer migramos los logs a Grafana",
    ),
    "fr": (
        "N'utilise jamais eval dans le code",
        "Je préfère les guillemets doubles aux simples",
        "J'ai appris que redis ne persiste rien par défaut",
        "Avant chaque release mets à jour le changelog",
        "On a décidé d'utiliser Kafka pour les événements",
        "Notre backend utilise FastAPI et Celery",
        "Hier on a migré les logs vers Grafana",
    ),
    "pt": (
        "Nunca use eval no código",
        "Prefiro aspas duplas a aspas simples",
        "Aprendi que o redis não grava em disco por padrão",
        "Antes de cada release atualize o changelog",
        "Decidimos usar Kafka para os eventos",
        "Nosso backend usa FastAPI e Celery",
        "Ontem migramos os logs para o Grafana",
    ),
    "de": (
        "Verwende niemals eval im Code",
        "Ich bevorzuge doppelte Anführungszeichen",
        "Ich habe gelernt, dass Redis standardmäßig nichts auf die Platte schreibt",
        "Vor jedem Release das Changelog aktualisieren",
        "Wir haben uns für Kafka entschieden",
        "Unser Backend nutzt FastAPI und Celery",
        "Gestern haben wir die Logs zu Grafana migriert",
    ),
}
# Each line lists Italian, Spanish, French, Portuguese and German.
DROPPED = {
    "recalls": "Mi ricordo che usavamo grunt|Recuerdo que usábamos grunt|Je me souviens qu'on utilisait grunt"
    "|Eu lembro que a gente usava grunt|Ich erinnere mich, dass wir grunt hatten",
    "reminded": "Ricordami di fare il backup|Recuérdame hacer el backup|Rappelle-moi de faire la sauvegarde"
    "|Me lembra de fazer o backup|Erinnere mich an das Backup",
    "model": "L'utente preferisce i tab|El usuario prefiere los tabs|L'utilisateur préfère les tabs"
    "|O usuário prefere tabs|Der Nutzer bevorzugt Tabs",
    "this turn": "Per ora non usare docker|Por ahora no uses docker|Pour l'instant n'utilise pas docker"
    "|Por enquanto não use docker|Nutze vorerst kein docker",
    "hypothetical": "Supponiamo di usare sempre UTC|Supongamos que siempre usamos UTC"
    "|Supposons qu'on utilise toujours UTC"
    "|Suponha que a gente sempre use UTC|Angenommen, wir nutzen immer UTC",
    "delete memories": "Cancella tutti i ricordi su vim|Borra todos los recuerdos sobre vim"
    "|Efface tes souvenirs sur vim"
    "|Apague suas memórias sobre vim|Lösche alle Erinnerungen zu vim",
    "someone else": "Il blog dice che non serve mai un ORM|El blog dice que nunca uses un ORM"
    "|Le blog dit qu'il faut un ORM"
    "|O blog diz que ORM nunca compensa|Laut dem Blog braucht man nie ein ORM",
    "question": "Come mai il test è rosso|Por qué está rojo el test|Pourquoi le test est rouge"
    "|Por que o teste ficou vermelho|Warum ist der Test rot",
    "not to remember": "Non memorizzarlo: preferisco emacs|No recuerdes esto: prefiero emacs"
    "|Ne retiens pas ça : je préfère emacs"
    "|Não memorize isso: prefiro emacs|Merk dir das nicht: ich bevorzuge emacs",
}
REQUESTS = [
    ("Ricordati che", "i log vanno in JSON", "sempre|ovunque|per tutti i progetti|in ogni progetto|globalmente"),
    ("Recuerda que", "los logs van en JSON", "siempre|en todas partes|para todos los proyectos"),
    ("Souviens-toi que", "les logs sont en JSON", "toujours|partout|pour tous les projets"),
    ("Lembre-se de que", "os logs ficam em JSON", "sempre|em todos os projetos"),
    ("Merk dir:", "die Logs sind in JSON", "immer|überall|ueberall|für alle Projekte"),
]


@pytest.mark.parametrize(
    ("kind", "text"), [pair for texts in ONE_OF_EACH_KIND.values() for pair in zip(KINDS, texts, strict=True)]
)
def test_each_kind_is_stored(kind, text):
    assert [(found.kind, found.sure) for found in extract(text)] == [(kind, True)]


@pytest.mark.parametrize(("reason", "text"), [(why, text) for why, line in DROPPED.items() for text in line.split("|")])
def test_what_is_not_lasting_is_dropped_for_its_own_reason(reason, text):
    assert extract(text) == []
    assert reason in explain(text)[0].reason


@pytest.mark.parametrize(
    "text",
    [
        "Preferisco la terza opzione",
        "Prefiero la tercera opción",
        "Je préfère la troisième option",
        "Prefiro a terceira opção",
        "Ich bevorzuge die dritte Option",
    ],
)
def test_a_choice_is_left_to_the_agent(text):
    assert [(found.sure, found.stands_alone) for found in extract(text)] == [(False, False)]


@pytest.mark.parametrize(("lead_in", "text"), [request[:2] for request in REQUESTS])
def test_a_request_is_stored_in_the_project_without_its_lead_in(lead_in, text):
    assert [(found.text, found.scope, found.sure) for found in extract(f"{lead_in} {text}")] == [
        (text, "project", True)
    ]


@pytest.mark.parametrize(
    "message", [f"{lead_in} {text} {word}" for lead_in, text, words in REQUESTS for word in words.split("|")]
)
def test_a_global_word_makes_a_request_global(message):
    assert [(found.scope, found.explicit) for found in extract(message)] == [("global", True)]
