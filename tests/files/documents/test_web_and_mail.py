"""Web pages and e-mails are read as a browser and a mail program show them."""

import base64

import pytest
from making import each_kind, lines, mail, read, saved, scan

HEADERS = ["From: Zoë <zoe@example.com>", "Subject: Café bill"]


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("<title>Bill</title><p>To<b>tal</b>\n &euro;&nbsp;5<br>Due", ["Bill", "Total € 5", "Due"]),
        ("<style>p{}</style><script>1</script><p hidden>a<p style='display: none'>b<p>c", ["c"]),
        ("<ol start=4><li>a<li>b</ol><ul><li>c</ul>", ["4. a", "5. b", "• c"]),
        ("<s>90</s> 10<sup>2</sup>", ["~~90~~ 10^2"]),
        ("Name <input value=Ada> <input type=checkbox checked>", ["Name Ada ☒"]),
        ("<table><tr><td rowspan=2>a<td>b<tr><td>c</table>", ["| a | b |", "| | c |"]),
        ("<div>" * 5000 + "deep", ["deep"]),
    ],
    ids=lambda own: str(own)[:20],
)
def test_a_page_gives_what_a_browser_shows(source, shown):
    assert lines(read(source, "a.html")) == shown


@pytest.mark.parametrize(
    ("encoding", "text"), [("windows-1251", "Счёт"), ("iso-8859-2", "Łódź"), ("shift_jis", "請求")]
)
def test_pages_and_mails_are_read_in_the_encoding_that_they_name(encoding, text):
    assert lines(read(f'<meta charset="{encoding}"><p>{text}'.encode(encoding), "a.htm")) == [text]
    assert lines(read(bytes(mail(text, charset=encoding, cte="base64")), "a.eml"))[-1] == text


def test_a_body_is_never_passed_on_in_its_transfer_encoding():
    content = bytes(mail("Total 12", cte="base64"))
    assert lines(read(content.replace(b"\n", b" \n", 4), "a.eml"))[-1] == "Total 12"
    assert "base65" in read(content.replace(b"base64", b"base65"), "a.eml").problem
    assert "cut short" in read(content.rstrip()[:-3], "a.eml").problem


def test_a_page_that_only_a_script_fills_is_a_fault():
    assert "script" in read("<title>App</title><script src=a.js></script>", "a.html").problem


def test_a_scan_within_a_page_or_a_mail_is_attached_once():
    image = saved(scan(), "PNG")
    page = f'<img src="data:image/png;base64,{base64.b64encode(image).decode()}">'
    message = mail('<img src="cid:one">', subtype="html")
    message.add_related(image, "image", "png", cid="<one>")
    assert len(read(page, "a.html").media) == len(read(bytes(message), "a.eml").media) == 1


def test_of_two_forms_of_a_body_the_one_with_columns_is_read():
    message = mail("Rent 120")
    message.add_alternative("<table><tr><td>Rent<td>120</table>", subtype="html")
    assert lines(read(bytes(message), "a.eml")) == [*HEADERS, "| Rent | 120 |"]


def test_attachments_of_each_kind_are_read():
    files = each_kind("Total 12.50")
    found = read(bytes(mail("See these.", files | {"b.jpg": saved(scan(), "JPEG")})), "a.eml")
    assert lines(found).count("Total 12.50") == len(files) and len(found.media) == 1
    assert all(f"[Attachment: {name}]" in lines(found) for name in files)


def test_an_attachment_that_cannot_be_read_is_named_and_is_a_fault_if_it_is_all():
    found = read(bytes(mail("See this.", {"b.zip": b"PK"})), "a.eml")
    assert "b.zip cannot be read" in found.text and "unpack it" in found.notes[0]
    assert "b.zip" in read(bytes(mail("", {"b.zip": b"PK"})), "a.eml").problem


@pytest.mark.parametrize("kind", ["application/pkcs7-mime", "multipart/encrypted; boundary=b"])
def test_an_encrypted_mail_is_a_fault(kind):
    assert "encrypted" in read(f"Subject: Hi\nContent-Type: {kind}\n\nMIAG", "a.eml").problem


def test_a_mail_whose_body_is_encrypted_inline_is_a_fault():
    body = "-----BEGIN PGP MESSAGE-----\n\nhQEMA5\n-----END PGP MESSAGE-----"
    assert "encrypted" in read(bytes(mail(body)), "a.eml").problem
