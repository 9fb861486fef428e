"""A first line that looks like the rows below it is not taken for the header."""

import datetime

import pytest
from reading import read, table, workbook

from tachava import InputError

ANSWERS = "The parcel was late\nI love it\nWrong size"

HEADLESS = {
    "sentences": ANSWERS,
    "beside names": "Alice,The parcel was late\nBob,I love it\nCy,Wrong size",
    "a short phrase": f"Great product\n{ANSWERS}",
    "a sentence that ends like a heading": f"It is not my address\n{ANSWERS}",
    "a customer's question": f"Where is my order?\n{ANSWERS}",
    "questions": "What is a prime?\nHow far away is Mars?\nName a river",
    "a value that recurs": "Alice,billing\nBob,tech\nCy,billing",
    "a recurring value like a heading": "Alice,Question\nBob,Bug\nCy,Question",
    "one column that recurs": "red\ngreen\nred",
    "full names": "Ann Lee,Oslo\nBo Kim,Lima\nCy Roe,Bern",
    "German": "Das Paket kam zu spät\nFalsche Größe geliefert\nAlles bestens",
    "Japanese": "荷物が届くのが遅れました\nサイズが間違っています\nとても気に入りました",
    "codes": "A-1017\nB-2210\nC-3001",
    "an amount like a year": "Rent,2000\nFood,450.50\nBus,30",
    "two such amounts": "Rent,1950,2000\nFood,450,460\nBus,30,35",
    "years above years": "Ann,2019,2020\nBo,2015,2018\nCy,2001,2009",
    "dates above dates": "Ann,2024-01-31\nBo,2024-02-01\nCy,2024-02-09",
}


@pytest.mark.parametrize("content", HEADLESS.values(), ids=HEADLESS)
def test_a_first_line_like_its_rows_is_refused_until_header_row_decides(content):
    with pytest.raises(InputError, match=r":1: .*header_row: 0"):
        read(content)
    count = len(content.split("\n"))
    assert len(read(content, header_row=0)) == count
    assert len(read(content, header_row=1)) == count - 1


SURVEY = [
    "comment",
    "Kommentar",
    "Customer feedback",
    "Reason for return",
    "What did you think of the delivery?",
    "Is there anything else that we should know?",
    "Please describe your experience with our service.",
    "Tell us what went wrong",
    "Was hat Ihnen nicht gefallen?",
]
HEADED = [
    *(f"{heading}\n{ANSWERS}" for heading in SURVEY),
    "Name,The staff were friendly\nAnn,Strongly agree\nBo,Somewhat agree",
    "I would order again\nStrongly agree\nNot sure\nStrongly agree\nNot sure",
    "text,spam\nWin a prize,spam\nSee you soon,ham",
    "Kunde,Ihre Nachricht\nAnn Lee GmbH,Zu spät\nBo Kim AG,Alles gut",
    "country,2022,2023\nUK,5,6\nFR,7,8",
    "country,2023\nUK,5\nFR,7",
    "Land,2023,2022\nUK,5,6\nFR,7,8",
    "Land,2000,2010,2020\nUK,5,6,2001\nFR,7,8,9",
    ",2022,2023\nUK,5,6\nFR,7,8",
    "Land,2024-01,2024-02\nUK,5,6\nFR,7,8",
    "Land,01/2024,02/2024\nUK,5,6\nFR,7,8",
    "Land,Jan-24,Feb-24\nUK,5,6\nFR,7,8",
    "Land,31/01/2024,29/02/2024\nUK,5,6\nFR,7,8",
    "item,1,2,3\npen,5,6,1\nink,7,8,2",
]


@pytest.mark.parametrize("content", HEADED)
def test_an_ordinary_header_needs_no_setting(content):
    rows, layout = table(content)
    assert layout["headings"] == content.split("\n")[0].split(",")
    assert len(rows) == content.count("\n")


def test_months_head_the_columns_of_a_workbook():
    months = [datetime.date(2024, month, 1) for month in (1, 2)]
    rows = read(None, workbook([["Land", *months], ["UK", 5, 6], ["FR", 7, 8]]))
    assert [list(row.values()) for row in rows] == [["UK", 5, 6], ["FR", 7, 8]]


def test_a_header_that_nothing_marks_out_is_an_assumption():
    assert (
        "Line 1 of rows.csv is taken for the header" in table("Obst\nApfel\nBirne")[1]["notes"][0]
    )
    assert not table("name\nApfel\nBirne")[1]["notes"]
