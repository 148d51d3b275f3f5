"""A word is found inside text that has no spaces, and with or without its prefixes, wherever truemem searches."""

import pytest
from support.transcripts import claude_code

from truemem import TrueMem
from truemem.engine import Engine
from truemem.hosts.archiving import catch_up
from truemem.hosts.registry import all_hosts

# A statement, and a word that only it holds.
RUN_TOGETHER = {
    "สำรองฐานข้อมูลทุกคืน": "ฐานข้อมูล",
    "ห้ามจอดรถหน้าอาคาร": "รถ",
    "ปุ่มยืนยันต้องเป็นสีเขียว": "สี",
    "ລະຫັດຜ່ານຕ້ອງຍາວ": "ລະຫັດ",
    "ສຳຮອງຖານຂໍ້ມູນທຸກຄືນ": "ຂໍ້ມູນ",
    "បម្រុងទុកទិន្នន័យរាល់យប់": "ទិន្នន័យ",
    "ហាម\u200bចត\u200bឡាន\u200bមុខ\u200bផ្ទះ": "ចតឡាន",
    "ဖိုင်ကိုညတိုင်းသိမ်းပါ": "ဖိုင်",
    "הגיבוי נשמר בענן": "לגיבוי",
    "מריצים בדיקות לפני מיזוג": "וְהַבְּדִיקוֹת",
    "אסור להתחבר לשרת": "שרת",
    "نحفظ البيانات كل ليلة": "بيانات",
    "أرسل الطلب لخادم الإنتاج": "الخادم",
    "راجع الكود وباختبار واحد": "اختبارات",
    "لا تغير وثيقة العقد": "للوثيقة",
}


def test_a_memory_is_found():
    with TrueMem() as memory:
        for statement in RUN_TOGETHER:
            memory.remember(statement, scope="global")
        for statement, word in RUN_TOGETHER.items():
            assert [each.text for each in memory.search(word)] == [statement]


def test_a_note_is_found():
    with TrueMem() as memory:
        for number, statement in enumerate(RUN_TOGETHER):
            memory.notes.write(f"Note {number}", statement, "A rule", scope="global")
        for number, word in enumerate(RUN_TOGETHER.values()):
            assert [note.name for note in memory.notes.search(word)] == [f"Note {number}"]


def test_a_past_conversation_is_found(project, monkeypatch):
    monkeypatch.setenv("TRUE_MEM_ARCHIVE", "1")
    for number, statement in enumerate(RUN_TOGETHER):
        claude_code(project, f"talk-{number}", statement, days=2)
    with Engine() as engine:
        catch_up(engine, all_hosts(), wait=10)
    with TrueMem() as memory:
        for number, word in enumerate(RUN_TOGETHER.values()):
            assert [found.session for found in memory.search_conversations(word, project=project)] == [f"talk-{number}"]


@pytest.mark.parametrize(
    "statements",
    [
        {"สำรองฐานข้อมูลทุกคืน", "ไม่สำรองฐานข้อมูลทุกคืน", "สำรองรูปภาพทุกคืน"},
        {"תמיד להעתיק לשרת", "תמיד להעתיק מהשרת", "לא להעתיק לשרת"},
    ],
)
def test_statements_that_share_most_pieces_are_all_kept(statements):
    with TrueMem() as memory:
        for statement in sorted(statements) * 2:
            memory.remember(statement, scope="global")
        assert sorted(each.text for each in memory.memories()) == sorted(statements)


def test_a_prompt_is_sent_its_subject_and_not_what_shares_a_syllable(rig):
    rig.add(*RUN_TOGETHER)
    assert rig.sent("ช่วยดูฐานข้อมูลให้หน่อย") == ["สำรองฐานข้อมูลทุกคืน"]
    assert rig.sent("วันนี้อากาศร้อนมาก") == rig.sent("เปลี่ยนราคาสินค้าในตาราง") == []
