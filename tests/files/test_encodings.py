"""A file in a legacy encoding is read right, or refused with a message about its encoding."""

from pathlib import Path

import pytest
from reading import read, table

from tachava import InputError
from tachava.files.documents import documents
from tachava.files.source import source_of
from tachava.files.textfile import encoding_in
from tachava.jobs.taskfile.reader import read_task_file

WORDS = {
    "cp1252": ["Café", "£5", "12 €", "it’s", "naïve", "Straße", "Peña", "Åsa", "lunedì", "È vero"],
    "cp1250": ["čaj", "Łódź", "Győr"],
    "cp1251": ["Чай", "счёт"],
    "cp1253": ["Δεκ", "καφές"],
    "cp1254": ["Doğan", "Şubat"],
    "cp1255": ["מרץ"],
    "cp1256": ["سبعة"],
    "cp850": ["Größe"],
    "mac-roman": ["août"],
    "big5": ["模型文件"],
    "gbk": ["否"],
    "euc-jp": ["月"],
    "cp932": ["月曜"],
    "euc-kr": ["커피"],
}
NOTES = {
    "cp1252": "Le client a payé la facture de février, mais les frais de réexpédition ne sont pas "
    "réglés. Vérifiez le montant à rembourser.",
    "cp1250": "Zákazník ještě nezaplatil účet za březen a žádá o prodloužení splatnosti, protože "
    "zboží přišlo poškozené a čeká na výměnu.",
    "cp1251": "Клиент оплатил счёт за март, но просит вернуть деньги за доставку.",
    "koi8-r": "Клиент оплатил счёт за март, но просит вернуть деньги за доставку.",
    "cp1253": "Ο πελάτης πλήρωσε τον λογαριασμό του Μαρτίου και ζητά την επιστροφή των χρημάτων.",
    "cp1254": "Müşteri mart ayının faturasını ödedi, ama kargo ücretinin geri ödenmesini istiyor.",
    "cp1255": "הלקוח שילם את החשבון של חודש מרץ ומבקש החזר על המשלוח.",
    "cp1256": "دفع العميل الفاتورة في الشهر الماضي ويطلب استرداد رسوم الشحن.",
    "big5": "客戶已經支付了三月份的帳單，但是要求我們退還運費。",
    "gbk": "客户已经支付了三月份的账单，但是要求我们退还运费。",
    "euc-jp": "お客様は三月の請求書を支払いましたが、送料の返金を求めています。",
    "cp932": "お客様は三月の請求書を支払いましたが、送料の返金を求めています。",
    "euc-kr": "고객이 삼월 청구서를 지불했지만 배송비를 환불해 달라고 요청했습니다.",
}
EACH_WORD = [(encoding, word) for encoding, words in WORDS.items() for word in words]


def only_document(**settings):
    (found,) = documents(source_of({"file": "mail", **settings}, "for_each", "."), [])
    return found


@pytest.mark.parametrize(("encoding", "word"), EACH_WORD)
def test_one_word_is_read_right_or_the_table_is_refused_until_its_encoding_is_given(encoding, word):
    content = f"name,amount\n{word},12\nCorner shop,3\n".encode(encoding)
    try:
        assert read(content)[0]["name"] == word
    except InputError as error:
        assert "the setting encoding" in str(error)
    assert read(content, encoding=encoding)[0]["name"] == word


@pytest.mark.parametrize(("encoding", "word"), EACH_WORD)
def test_a_step_list_with_one_such_word_is_read_right_or_refused(encoding, word):
    step = f"Add 5 for the order that was placed in the name of {word} last week"
    Path("steps.txt").write_bytes(f"{step}\nHalve it\n".encode(encoding))
    try:
        assert read_task_file("steps.txt").steps[0].do == step
    except InputError as error:
        assert "encoding" in str(error)


@pytest.mark.parametrize(("encoding", "note"), NOTES.items())
def test_a_sentence_is_read_with_no_setting_and_its_encoding_is_named(encoding, note):
    Path("mail").mkdir()
    Path("mail/a.txt").write_bytes(note.encode(encoding))
    found = only_document()
    assert (found.text, found.problem) == (note, None)
    assert found.notes[0].startswith("a.txt is in the encoding")


def test_a_document_of_uncertain_encoding_is_flagged_and_holds_no_text():
    Path("mail").mkdir()
    Path("mail/a.txt").write_bytes("Meet me in Győr".encode("cp1250"))
    assert only_document().text == "" and "the setting encoding" in only_document().problem


def test_the_setting_for_a_folder_leaves_its_unicode_files_as_they_are():
    Path("mail").mkdir()
    for encoding in ("cp1252", "utf-8", "utf-16"):
        Path(f"mail/{encoding}.txt").write_bytes("Meet at the Café".encode(encoding))
    found = documents(source_of({"file": "mail", "encoding": "cp1252"}, "for_each", "."), [])
    assert [document.text for document in found] == ["Meet at the Café"] * 3


@pytest.mark.parametrize("text", ["", "a", "Add +ZeVnLIqe- and ~{<:Ky~}", "x,y\n" * 60_000 + "é"])
def test_utf_8_is_never_taken_for_anything_else(text):
    assert encoding_in(text.encode()) == "utf-8"


def test_unicode_is_no_assumption():
    assert not table("name,n\nCafé,1\n".encode("utf-16"))[1]["notes"]


@pytest.mark.parametrize(
    "text",
    [
        "Name;Ort;Betrag\r\nMüller;Köln;12,50\r\nSchäfer;München;3,00\r\nWeiß;Düsseldorf;7,10\r\n",
        "id,text\n1,It’s broken\n2,Paid £20 – twice\n3,ok\n",
        "nom;ville\nHélène;Besançon\nFrançois;Orléans\nAndré;Sète\n",
        "nombre,ciudad\nJosé,Málaga\nMaría,Córdoba\nIñigo,León\n",
    ],
)
def test_a_short_table_from_western_windows_needs_no_setting(text):
    data = text.encode("cp1252")
    assert data.decode(encoding_in(data)) == text
