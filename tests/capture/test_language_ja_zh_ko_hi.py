"""Japanese, Chinese, Korean and Hindi, through every layer of capture."""

import pytest

from truemem.capture import explain, extract
from truemem.capture.parsing import parse

KINDS = ("constraint", "preference", "learning", "procedural", "decision", "semantic", "episodic")
LASTING = {
    "ja": (
        "mainブランチには絶対に直接pushしないでください",
        "私はクラスより関数で書くほうが好きです",
        "Node 18ではfetchが標準で使えることが分かりました",
        "デプロイの前に必ずE2Eテストを実行してください",
        "ジョブキューにはSidekiqを使うことに決めました",
        "このプロジェクトはDjangoとPostgreSQLで動いています",
        "先週、検索機能を本番にリリースしました",
    ),
    "zh": (
        "永远不要在测试里使用全局变量",
        "我更喜欢用组合式函数来组织代码",
        "今天才知道 Safari 不支持这种日期格式",
        "每次发版之前都要先跑一遍回归测试",
        "我们最终决定用 ClickHouse 存日志",
        "这个项目的后端用的是 FastAPI",
        "上周我们把搜索服务迁到了新机房",
    ),
    "zh-traditional": (
        "絕對不要把金鑰提交到儲存庫",
        "我個人比較喜歡簡短的函式",
        "後來才發現 Redis 預設不會持久化",
        "每次合併之前都要先執行型別檢查",
        "我們決定採用 Nuxt 來做官網",
        "這個專案使用 Laravel 和 MySQL",
        "上週我們已經把舊的後台下線了",
    ),
    "ko": (
        "main 브랜치에는 절대 직접 푸시하지 마세요",
        "저는 클래스보다 함수형 스타일을 선호해요",
        "Node 18부터 fetch가 내장이라는 걸 알게 됐어",
        "배포하기 전에 항상 E2E 테스트를 돌려줘",
        "작업 큐는 Celery를 쓰기로 결정했습니다",
        "이 프로젝트는 장고와 PostgreSQL을 사용하고 있어요",
        "지난주에 검색 기능을 운영에 배포했어",
    ),
    "hi": (
        "main ब्रांच पर कभी भी सीधे push मत करना",
        "मुझे छोटे और साफ़ functions पसंद हैं",
        "आज पता चला कि Redis अपने आप डेटा डिस्क पर नहीं लिखता",
        "हर रिलीज़ से पहले पूरे टेस्ट ज़रूर चलाओ",
        "हमने queue के लिए RabbitMQ लेने का फ़ैसला किया है",
        "इस प्रोजेक्ट में हम FastAPI इस्तेमाल करते हैं",
        "पिछले हफ़्ते हमने search को नए सर्वर पर भेज दिया",
    ),
    "hi-romanised": (
        "tests me kabhi bhi global variables use mat karna",
        "mujhe classes se zyada functions pasand hain",
        "aaj pata chala ki safari me ye date format nahi chalta",
        "har release se pehle regression tests zaroor chalana",
        "humne logs ke liye clickhouse final kar liya hai",
        "hamara backend fastapi pe chalta hai",
        "pichle hafte humne search service migrate kar di",
    ),
}

NEGATIVES = ("recall", "remind", "meta", "choice", "this_turn", "hypothetical", "manage", "quoted")
PASSING = {
    "ja": (
        "前にpnpmに決めたのを覚えています",
        "デプロイの手順をもう一度教えて",
        "ユーザーは常に型を付けることを求めています",
        "案2のほうが好きです",
        "今回は絶対にテストを触らないで",
        "仮にMongoDBを採用したとしたら楽だった",
        "タブについての記憶を削除して",
        "先輩はanyは禁止だと言っていた",
    ),
    "zh": (
        "我记得我们决定用 pnpm",
        "提醒我一下之前定的发版流程",
        "用户希望我始终使用中文回答",
        "我更喜欢第二种",
        "暂时不要使用缓存",
        "假設我們決定採用微服務",
        "刪除關於縮排的記憶",
        "同事说永远不要用 ORM",
    ),
    "ko": (
        "pnpm 쓰기로 했던 게 기억나",
        "배포 절차 다시 알려줘",
        "사용자가 항상 타입을 붙이라고 요청했습니다",
        "두 번째 방법이 더 좋아",
        "이번만 테스트는 절대 건드리지 마",
        "몽고DB를 쓰기로 했다고 가정해보자",
        "들여쓰기에 대한 기억을 지워줘",
        "선배가 any는 금지라고 하던데",
    ),
    "hi": (
        "मुझे याद है हमने pnpm चुना था",
        "deploy ka tarika mujhe yaad dilao",
        "उपयोगकर्ता ने हमेशा types लिखने को कहा है",
        "mujhe dusra wala pasand hai",
        "फ़िलहाल cache इस्तेमाल मत करो",
        "maan lo humne mongodb chuna",
        "tabs वाली memory हटा दो",
        "mera lead kehta hai ki ORM kabhi use mat karo",
    ),
}


@pytest.mark.parametrize(
    ("kind", "text"), [pair for texts in LASTING.values() for pair in zip(KINDS, texts, strict=True)]
)
def test_each_kind_is_stored(kind, text):
    scope = "global" if kind in KINDS[:4] else "project"
    assert [(found.kind, found.scope, found.sure) for found in extract(text)] == [(kind, scope, True)]


@pytest.mark.parametrize(
    ("negative", "text"), [pair for texts in PASSING.values() for pair in zip(NEGATIVES, texts, strict=True)]
)
def test_each_negative_pattern_drops_its_sentence(negative, text):
    assert parse(text).find(f"skip.{negative}")
    # A choice is left to the agent.
    assert [found.sure or found.stands_alone for found in extract(text)] == ([False] if negative == "choice" else [])


@pytest.mark.parametrize(
    "text",
    [
        "このログはどこに出力されますか",
        "这个配置是在哪里加载的吗",
        "為什麼建置這麼慢",
        "이 로그는 어디에 찍히나요",
        "ये config कहाँ से आता है",
        "build itna slow kyu hai",
    ],
)
def test_a_question_needs_no_question_mark(text):
    assert [(verdict.layer, verdict.statement) for verdict in explain(text)] == [("question", None)]


@pytest.mark.parametrize(
    ("text", "stored", "scope"),
    [
        ("覚えておいて：管理画面のポートは8081", "管理画面のポートは8081", "project"),
        ("管理画面のポートは8081だと覚えておいてください。", "管理画面のポートは8081だ", "project"),
        ("ログは英語で書く。これ覚えておいて", "ログは英語で書く。", "project"),
        ("すべてのプロジェクトで覚えておいて：ログは英語で書く", "ログは英語で書く", "global"),
        ("常にruffを使うことを覚えておいて", "常にruffを使う", "global"),
        ("请记住后台端口是 8081", "后台端口是 8081", "project"),
        ("後台的埠是 8081，幫我記住", "後台的埠是 8081", "project"),
        ("记住：所有项目的日志都用英文", "所有项目的日志都用英文", "global"),
        ("請記住，始終用 ruff 排版", "始終用 ruff 排版", "global"),
        ("기억해줘: 어드민 포트는 8081이야", "어드민 포트는 8081이야", "project"),
        ("어드민 포트는 8081이야, 꼭 기억해 둬", "어드민 포트는 8081이야", "project"),
        ("어드민 포트가 8081이라는 걸 기억해 주세요", "어드민 포트가 8081", "project"),
        ("모든 프로젝트에서 로그는 영어로 써. 기억해 둬", "모든 프로젝트에서 로그는 영어로 써.", "global"),
        ("याद रखो कि admin का port 8081 है", "admin का port 8081 है", "project"),
        ("admin ka port 8081 hai, ye yaad rakhna", "admin ka port 8081 hai", "project"),
        ("याद रखना: हर प्रोजेक्ट में logs अंग्रेज़ी में हों", "हर प्रोजेक्ट में logs अंग्रेज़ी में हों", "global"),
        ("hamesha yaad rakhna ki logs english me likhne hain", "logs english me likhne hain", "global"),
    ],
)
def test_a_request_is_stored_without_its_lead_in(text, stored, scope):
    assert [(found.text, found.scope, found.explicit) for found in extract(text)] == [(stored, scope, True)]


@pytest.mark.parametrize(
    "text",
    [
        "アプリが並び順を覚えておくようにして",
        "记住密码的功能坏了",
        "앱이 정렬 순서를 기억하게 만들어줘",
        "app ko sort order yaad rakhna chahiye",
    ],
)
def test_a_product_that_remembers_is_no_request(text):
    assert not any(found.explicit for found in extract(text))


@pytest.mark.parametrize(
    "text",
    [
        "これは覚えなくていいです。私はタブが好きです。",
        "这个不用记。我更喜欢用 tab 缩进。",
        "이건 기억하지 마. 나는 탭을 선호해.",
        "इसे याद मत रखना। मुझे tabs पसंद हैं।",
    ],
)
def test_dont_remember_withholds_the_message(text):
    assert {verdict.layer for verdict in explain(text)} == {"privacy"}


@pytest.mark.parametrize(
    "text",
    [
        "このリポジトリでは絶対にanyを使わないで",
        "这个项目里禁止使用 any",
        "이 프로젝트에서는 절대 any 쓰지 마",
        "is project me kabhi any use mat karna",
    ],
)
def test_a_rule_for_this_project_stays_in_it(text):
    assert [(found.kind, found.scope) for found in extract(text)] == [("constraint", "project")]
