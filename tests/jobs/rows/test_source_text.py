"""A value is found in each of its usual spellings, and nothing else passes for it."""

import datetime
from fractions import Fraction

import pytest

from tachava.jobs.rows.source_text import SourceText


def found(text, value, near=""):
    source = SourceText(text).find(value, near)
    if source is None:
        return None
    assert text[source["start"] : source["end"]] == source["text"]
    return source["text"]


@pytest.mark.parametrize(
    ("value", "before", "spelling", "after"),
    [
        ("Acme GmbH", "From: ", "ACME  GMBH", "\n"),
        ("NL91ABNA0417164300", "IBAN ", "NL91 ABNA 0417 1643 00", "."),
        ("NL91 ABNA 0417 1643 00", "IBAN:", "NL91ABNA0417164300", ""),
        ("NL91ABNA0417164300", "", "NL91 ABNA 0417\n1643 00", ""),
        ("Hauptstr. 5, 10115 Berlin", "An\n", "Hauptstr. 5\r\n10115 Berlin", "\n"),
        ("Hauptstr. 5 10115 Berlin", "", "Hauptstr. 5,\n10115 Berlin", ""),
        ("Café Müller", "é ", "Cafe\u0301 Mu\u0308ller", ""),
        ("Cafe\u0301", "ﬁ ﬂ ", "CAFÉ", " x"),
        ("final office", "the ", "ﬁnal oﬃce", "."),
        ("Hauptstraße", "", "HAUPTSTRASSE", ""),
        ("Kadıköy", "", "KADIKÖY", ""),
        ('O\'Brien - "Sons"', "", "O’Brien – “Sons”", ""),
        ("international", "an ", "inter-\nnational", " firm"),
        ("international", "an ", "inter\u00adnational", " firm"),
        ("well-known", "", "well-\n  known", ""),
        ("東京都港区", "住所は", "東京都\n港区", "です"),
        ("ABC123", "番号は", "ＡＢＣ１２３", "です"),
        ("กรุงเทพ", "ที่", "กรุงเทพ", "มหานคร"),
        ("삼성전자", "", "삼성전자", "는"),
        ("Acme (M) Ltd.", "", "ACME(M) LTD.", ""),
        ("Acme", "", "Acme", "™"),
        ("NL812345678B01", "BTW ", "NL8123.45.678.B01", ""),
        ("555-123-4567", "(", "555) 123 4567", ""),
        ("9.00", "RM", "9.00", ""),
        ("RM", "Total ", "RM", "9.00"),
        ("1234.50", "€ ", "1.234,50", ""),
        ("2024-01-31", "on ", "31 January 2024", ""),
        ("a.b@x.com", "<", "A.B@x.com", ">."),
        ("Amsterdam", "an ", "Amsterdam", "-based firm"),
    ],
)
def test_a_text_is_found_in_another_spelling(value, before, spelling, after):
    assert found(before + spelling + after, value) == spelling


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("", "a text"),
        (" \n", "a \n text"),
        ("-", "a - b"),
        ("a", ""),
        ("INV-123", "INV-1234"),
        ("INV-123", "INV-123-A"),
        ("2024-001", "INV-2024-001"),
        ("9.00", "19.00"),
        ("9", "9.50"),
        ("50", "9.50"),
        ("1234", "12.34"),
        ("12.34", "1234"),
        ("12.34", "12 34"),
        ("1.234", "12.34"),
        ("19.00", "1\n9.00"),
        ("19.00", "1 9.00"),
        ("123456", "123\t456"),
        ("Main Street 12", "Main Street 1 2"),
        ("-5.00", "5.00"),
        ("Total 5.00", "Total -5.00"),
        ("INV 20241-1", "INV 2024-11"),
        (".50", "50"),
        ("$5", "€5"),
        ("C++", "C"),
        ("102", "10²"),
        ("art", "a party"),
        ("national", "inter-\nnational"),
        ("inter", "inter-\nnational"),
        ("Cafe", "Café"),
        ("Muller", "Müller"),
        ("Иван", "Иванов"),
        ("가", "각"),
        ("NL91ABNA0417164301", "NL91 ABNA 0417 1643 00"),
        ("NL91ABNA04171643", "NL91 ABNA 0417 1643 00"),
        ("234,50", "1 234,50"),
        ("12.00", "-12.00"),
        ("ab@x.com", "a.b@x.com"),
        ("b@x.com", "a.b@x.com"),
        ("a@x.com", "a@x.com.au"),
    ],
)
def test_another_text_or_a_piece_of_one_is_not_found(value, text):
    assert found(text, value) is None


@pytest.mark.parametrize(
    ("number", "before", "spelling", "after"),
    [
        *[
            ("1234.5", "Total ", spelling, " due")
            for spelling in ("1,234.50", "1.234,50", "1 234,50", "1'234.50", "1’234.50", "1234,5")
        ],
        ("1234.5", "", "1\u202f234,50", "\u00a0€"),
        ("1234.5", "CHF ", "1 234.50", ""),
        ("1234.5", "", "١٬٢٣٤٫٥٠", ""),
        ("1234.5", "合計", "１，２３４．５", "円"),
        ("123456", "Rs.", "1,23,456.00", "/-"),
        ("1000000", "", "1 000 000", ""),
        ("12", "€ ", "12", ",-"),
        ("12", "Fr. ", "12", ".–"),
        ("9", "RM", "9.00", ""),
        ("9", "", "9.00", "SR"),
        ("9.00", "Qty:", "9", "."),
        ("4904.94", "Totaal € ", "4.904,94", ""),
        ("-12", "", "(12.00)", ""),
        ("-12", "", "($12.00)", ""),
        ("-12", "", "12.00-", "\n"),
        ("-12", "", "−12", ""),
        ("-0.02", "", "-RM 0.02", ""),
        ("-12", "EUR ", "-12,00", ""),
        ("-12", "", "12.00 DR", ""),
        ("12", "(", "12", ")"),
        ("12", "Total - ", "12.00", ""),
        ("12", "Total-----", "12.00", ""),
        ("50", "Total.....", "50", ""),
        ("53", "No.", "53", ""),
        ("0.5", "$", ".50", ""),
        ("0.05", "", "0,05", ""),
        ("0", "10.00 ", "0.00", ""),
        ("12", "VAT ", "12", "%"),
        ("0.12", "VAT ", "12 %", ""),
        ("2500000", "$", "2.5 million", ""),
        ("2500000", "$", "2.5m", ""),
        ("50000", "", "5万", "円"),
        ("1500", "", "1.5e3", ""),
        ("30", "within ", "thirty", " days"),
        ("225", "", "Two hundred and twenty-five", " dollars"),
        ("30", "a ", "30", "-day term"),
        ("12", "", "12", "kg"),
        ("2", "", "2", "x3.50"),
        ("3.5", "2x", "3.50", ""),
        ("12", "10-", "12", " days"),
        ("10", "5,", "10", ",2.50"),
        ("150", "Widget 2 ", "150.00", " 300.00"),
        ("2", "Widget ", "2", " 150,00 300,00"),
        ("1250", "Widget 2 ", "1 250,00", " 2 500,00"),
        ("2500", "Widget 2 1 250,00 ", "2 500,00", ""),
        ("120", "Artikel Menge Preis\nWidget 3 ", "120,00", ""),
        ("150", "2024-01-31 ", "150,00", ""),
        ("1500", "May 12 ", "1500", ""),
        ("21", "VAT", "21", "%"),
        ("1234", "", "1,234", ""),
        ("1.234", "", "1,234", ""),
        ("1500", "Ziffer 3.12: ", "1.500", " Euro"),
        ("2024", "in January ", "2024", ""),
    ],
)
def test_a_number_is_found_in_each_usual_spelling(number, before, spelling, after):
    assert found(before + spelling + after, Fraction(number)) == spelling


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        ("9 1 0 1900", "19.00"),
        ("9 90 0.9 5", "109 and 1.09 and 2005"),
        ("1234 12 34", "12.34"),
        ("1 234 234.5 50 1234", "1,234.50"),
        ("1 234.5", "Total 1 234,50"),
        ("1 234", "1\u00a0234"),
        ("50", "$.50"),
        ("31 1 2024 31.01", "31.01.2024"),
        ("31 1 2024 -1", "2024-01-31"),
        ("31 2024", "31 January 2024"),
        ("31 2024", "January 31st, 2024"),
        ("31 1 2024", "2024年1月31日"),
        ("21 13", "21:13"),
        ("8", "8 pm"),
        ("123 -123", "INV-123 A123 123ABC 123-W A_123"),
        ("91 417 1643 0", "NL91 ABNA 0417 1643 00"),
        ("1234 5678", "+31 6 1234 5678"),
        ("1.2", "v1.20"),
        ("555 1234", "555-1234"),
        ("192 168 192.168 1", "192.168.1.1"),
        ("2150", "2\t150.00 and 2  150.00 and 2\n150.00 and 2 | 150.00"),
        ("2150", "Widget 2 150.00 300.00"),
        ("2150", "Widget 2 150,00\nTotal 1.150,00"),
        ("-12", "12 and 12,- and 10-12"),
        ("12", "-12.00 and 12.00- and −12 and -$12"),
        ("0.12", "12"),
        ("2.5 1000000", "2.5 million"),
        ("20 5", "twenty-five"),
        ("1", "someone"),
        ("9000", "9.000 at RM 9.00"),
        ("1.234", "1,234 at $5.00"),
        ("1/3", "0.333"),
    ],
)
def test_a_number_is_not_found_in_something_else(numbers, text):
    assert [number for number in numbers.split() if found(text, Fraction(number))] == []


def test_an_outputs_name_can_say_that_its_sign_or_its_scale_is_left_out():
    assert found("Discount -5.00", 5, "discount") == "-5.00"
    assert found("Balance -5.00", 5, "balance") is None
    assert found("$2.5 million", Fraction("2.5"), "revenue In millions") == "2.5 million"


@pytest.mark.parametrize(
    "spelling",
    [
        *("31/01/2024", "1/31/2024", "31.1.2024", "31. 1. 2024", "31-01-24", "24-01-31"),
        *("2024-01-31", "2024/1/31", "20240131", "31012024", "31 01 2024", "٣١/٠١/٢٠٢٤"),
        *("31 January 2024", "31st of January, 2024", "Jan. 31, 2024", "January 31st 2024"),
        *("31-JAN-24", "31JAN2024", "31 Jan '24", "31st day of January,\n2024", "2024-Jan-31"),
        *("31. Januar 2024", "31. Jänner 2024", "31 janv. 2024", "31 de enero de 2024"),
        *("31 gennaio 2024", "31 stycznia 2024", "31 января 2024", "2024. január 31"),
        *("2024年1月31日", "２０２４年０１月３１日", "2024년 1월 31일"),
    ],
)
@pytest.mark.parametrize("after", ["", ". Next", " 10:15"])
def test_a_date_is_found_in_each_usual_spelling(spelling, after):
    text = f"Date: {spelling}{after}"
    assert found(text, datetime.date(2024, 1, 31)) == spelling
    assert found(text, datetime.date(2024, 1, 30)) is None
    assert found(text, datetime.date(2023, 1, 31)) is None
    assert found(text, datetime.date(24, 1, 31)) is None


@pytest.mark.parametrize(
    ("text", "months"),
    [
        ("03/04/2024", [3, 4]),
        ("03/04/2024, due 25/04/2024", [4]),
        ("03/04/2024, due 04/25/2024", [3]),
        ("03/04/2024, 04/25/2024 and 25/04/2024", [3, 4]),
        ("03/04/24, due 25/04/24", [4]),
        ("Date (MM/DD/YYYY): 03/04/2024", [3]),
        ("03.04.2024", [4]),
        ("2024-03-04T10:00", [3]),
        ("01/04/2024-03/04/2024 and 25/04/2024", [4]),
        ("103/04/2024 03/04/20245 06-03-04-24-09 1.03.04.2024", []),
    ],
)
def test_day_and_month_are_read_in_the_order_that_the_document_settles(text, months):
    dates = [datetime.date(2024, 3, 4), datetime.date(2024, 4, 3)]
    assert [date.month for date in dates if found(text, date)] == months


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("3-5 February 2024", (2024, 2, 3)),
        ("vom 3. bis 5. Februar 2024", (2024, 2, 3)),
        ("from 28 December to 5 February 2024", (2023, 12, 28)),
        ("Feb 3–5, 2024", (2024, 2, 3)),
        ("Jan 6 - Feb 5, 2024", (2024, 1, 6)),
        ("2024-01-06/2024-02-05", (2024, 1, 6)),
        ("1. 06.01.2024 2. 5.2.24", (2024, 1, 6)),
    ],
)
def test_both_ends_of_a_period_are_found_and_no_day_between(text, first):
    assert found(text, datetime.date(*first)) and found(text, datetime.date(2024, 2, 5))
    assert not found(text, datetime.date(2024, 2, 4))


def test_the_place_that_follows_the_outputs_words_is_preferred():
    text = "Tea 9.00\nSubtotal 9.00\nTotal items 1\nTotal (RM):\n9.00\nCash paid 9.00"
    source = SourceText(text)
    assert source.find(9)["start"] == source.find(9, "tip")["start"] == text.index("9.00")
    for value in (9, "9.00"):
        assert source.find(value, "total The amount paid")["start"] == text.index("9.00\nCash")
    assert source.find(9, "cash_paid")["start"] == text.rindex("9.00")


def test_a_place_has_the_page_on_which_it_begins():
    source = SourceText("one\ntwo\nthree", pages=[0, 4, 4, 8])
    assert [source.find(word)["page"] for word in ("one", "two", "two three", "three")] == [
        *(1, 3, 3, 4)
    ]
    assert SourceText("one").find("one") == {"page": None, "start": 0, "end": 3, "text": "one"}
