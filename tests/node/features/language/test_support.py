"""The checks keep correct readings, however they are worded, and refuse inventions."""

from datetime import date

import pytest

from xm.errors import InvalidInput
from xm.schemas.model import Field
from xm.store.text.support import Support, locate

WEDNESDAY = date(2025, 6, 11)


def accepts(quote, value, type="str", description=None, *, key=False, before="", lenient=False):
    spec = Field("field", type, description=description)
    support = Support(before + quote, WEDNESDAY)
    return (support.lenient if lenient else support).supports(quote, spec, value, is_key=key)


@pytest.mark.parametrize(
    ("quote", "right", "wrong"),
    [
        ("cost $1,249.50", 1249.5, 249.5),
        ("kostet 1.249,50 €", 1249.5, 1249),
        ("1 200 000 kr", 1_200_000, 12_000),
        ("₹1,25,000", 125_000, 25),
        ("paid 12.50.", 12.5, 1250),
        ("raised $2.5M", 2_500_000, 25_000_000),
        ("raised 2 million", 2_000_000, 1_000_000),
        ("between 40 and 55k", 40_000, 45_000),
        ("$3-4 million", 3_000_000, 3_500_000),
        ("pages 10-15", 15, 12),
        ("sizes 4,6,8", 6, 468),
        ("came 3rd", 3, 4),
        ("the twenty-first floor", 21, 20),
        ("the first two rounds", 2, 3),
        ("two hundred and six bones", 206, 200),
        ("three hundred twenty thousand and five", 320_005, 300),
        ("two and a half stars", 2.5, 3),
        ("1½ cups", 1.5, 2.5),
        ("half a million", 500_000, 1_000_000),
        ("a million and a half", 1_500_000, 1_000_000.5),
        ("twelve dollars fifty", 12.5, 62),
        ("two dozen eggs", 24, 12),
        ("twelve fifty for the cab", 12.5, 62),
        ("5 dollars and 20 cents", 5.2, 25),
        ("a 15% cut", 0.15, 1.5),
        ("has no children", 0, 1),
        ("bought a ladder", 1, 2),
        ("it was -4 outside", -4, 5),
        ("class of '09", 2009, 2010),
        ("价格是3万5000元", 35_000, 30_000),
        ("السعر ٢٥٠ ريال", 250, 25),
    ],
)
def test_a_number_must_be_stated(quote, right, wrong):
    assert accepts(quote, right, "float")
    assert not accepts(quote, wrong, "float")


@pytest.mark.parametrize(
    ("quote", "description", "right", "wrong"),
    [
        ("took 2 hours", "In minutes.", 120, 200),
        ("took 1h 30min", "In minutes.", 90, 130),
        ("half an hour", "In minutes.", 30, 45),
        ("a two-year lease", "Length in months.", 24, 36),
        ("1.8 m tall", "In centimetres.", 180, 18),
        ("ran 5 miles", "In km.", 8.05, 9),
        ("$19.99", "In cents.", 1999, 2000),
    ],
)
def test_a_number_may_be_converted_to_the_unit_of_its_field(quote, description, right, wrong):
    assert accepts(quote, right, "float", description)
    assert not accepts(quote, wrong, "float", description)
    assert not accepts(quote, right, "float")


@pytest.mark.parametrize(
    ("quote", "right", "wrong"),
    [
        ("on 2024-02-29", "2024-02-29", "2024-02-28"),
        ("on 3/14/24", "2024-03-14", "2023-03-14"),
        ("am 14.03.2024", "2024-03-14", "2024-03-13"),
        ("2024年3月14日", "2024-03-14", "2024-04-14"),
        ("Sept. 4th, 2019", "2019-09-04", "2020-09-04"),
        ("March 5 10:30", "2025-03-05", "2025-03-10"),
        ("the third of July", "2025-07-03", "2025-07-04"),
        ("from 3-5 August", "2025-08-05", "2025-08-09"),
        ("in April she paid 12 dollars", "2025-04-01", "2025-05-01"),
        ("next October", "2025-10-01", "2031-10-01"),
        ("since 2019", "2019-01-01", "2018-01-01"),
        ("yesterday", "2025-06-10", "2025-06-11"),
        ("it may ship tomorrow", "2025-06-12", "2025-06-13"),
        ("the day before yesterday", "2025-06-09", "2025-06-10"),
        ("last Friday", "2025-06-06", "2025-01-03"),
        ("three weeks ago", "2025-05-21", "2025-05-28"),
        ("in 10 days", "2025-06-21", "2025-06-01"),
        ("on the 2nd", "2025-06-02", "2025-06-03"),
        ("on the fifth", "2025-06-05", "2025-06-06"),
        ("both joined in April", "2025-04-01", "2025-05-01"),
        ("twenty one days ago", "2025-05-21", "2025-06-10"),
        ("March 5, for 2000 dollars", "2025-03-05", "2000-03-05"),
        ("just now", "2025-06-11", "2025-06-01"),
        ("three days after March 5", "2025-03-08", "2031-01-01"),
        ("twenty one days before 2024-03-01", "2024-02-09", "2024-03-22"),
        ("three days after March 5", "2025-03-08", "2025-03-05"),
        ("a week from tomorrow", "2025-06-19", "2025-06-18"),
        ("two months after the 5th of May 2020", "2020-07-05", "2020-07-06"),
        ("the day after tomorrow", "2025-06-13", "2025-06-14"),
        ("the day after last Friday", "2025-06-07", "2025-06-09"),
    ],
)
def test_a_date_must_fit_its_quote(quote, right, wrong):
    assert accepts(quote, right, "date")
    assert not accepts(quote, wrong, "date", lenient=True)


@pytest.mark.parametrize(
    ("quote", "value"),
    [
        ("three days after the launch", "2031-01-01"),
        ("three days after the launch on March 5", "2025-03-05"),
        ("two weeks and a day after March 5", "2025-03-06"),
        ("on March 5, and two days later", "2025-03-05"),
        ("the Friday before June 20", "2025-06-20"),
        ("a while ago", "1999-01-01"),
        ("last year", "1999-01-01"),
        ("last Friday", "2025-06-13"),
        ("on Friday of that week", "2020-01-03"),
        ("March 5 last year", "1999-03-05"),
        ("next October", "2024-10-01"),
        ("in the spring of 2019", "2019-11-20"),
        ("am 3. März 2024", "2024-07-03"),
        ("Er ist gestern nach Bonn gezogen", "2025-06-10"),
        ("他昨天搬家了", "2025-06-10"),
    ],
)
def test_a_date_that_its_words_do_not_settle_is_left_to_the_second_call(quote, value):
    assert not accepts(quote, value, "date")
    assert accepts(quote, value, "date", lenient=True)


def test_a_code_that_a_description_asks_for_is_left_to_the_second_call():
    assert not accepts("lives in Germany", "FR", description="An ISO code.")
    assert accepts("lives in Germany", "DE", description="An ISO code.", lenient=True)


@pytest.mark.parametrize("description", ["If not stated, today.", "Sonst der Tag der Notiz.", "Never today."])
def test_whether_a_description_asks_for_the_day_of_writing_is_left_to_the_second_call(description):
    assert not accepts("Ines paid", "2025-06-11", "date", description)
    assert accepts("Ines paid", "2025-06-11", "date", description, lenient=True)
    assert not accepts("Ines paid", "2025-06-10", "date", description, lenient=True)
    assert not accepts("Ines paid", "2025-06-11", "date", lenient=True)


def test_a_relative_date_may_count_from_a_date_in_the_text():
    assert accepts("left yesterday", "2020-03-04", "date", before="Diary, March 5, 2020. We ")
    assert not accepts("left yesterday", "2020-03-04", "date")


def test_a_time_may_fall_on_another_day_in_utc():
    assert accepts("June 3 at 11pm Pacific", "2025-06-04T06:00:00Z", "datetime")
    assert not accepts("June 3 at 11pm Pacific", "2025-06-08T06:00:00Z", "datetime")


@pytest.mark.parametrize(
    ("quote", "right", "wrong"),
    [
        ("moved to Austria", "Austria", "Australia"),
        ("Mark called", "Mark", "Mary"),
        ("Ines Falk's desk", "Ines Falk", "Ines Falkner"),
        ("chose Plan B", "Plan B", "Plan A"),
        ("at Birch Corp.", "Birch Corporation", "Birch Holdings"),
        ("Herr Müller", "Mueller", "Miller"),
        ("Zoë joined", "Zoe", "Chloe"),
        ("позвонил Анне Петровой", "Анна Петрова", "Анна Сидорова"),
        ("mieszka w Warszawie", "Warszawa", "Kraków"),
        ("王伟住在上海", "上海", "北京"),
        ("lives in NYC", "New York City", "New Jersey"),
        ("the World Health Organization", "WHO", "WTO"),
        ("ticket #42", "42", "421"),
        ("version 2.5.1", "2.5.1", "2.1.5"),
        ("write to ines@falk.example", "ines@falk.example", "ines@mail.example"),
        ("call (555) 010-4477", "+15550104477", "+15550104478"),
        ("opens at 3pm", "15:00", "16:00"),
        ("due in October 2026", "2026-10", "2026-11"),
        ("paid €30", "EUR", "GBP"),
    ],
)
@pytest.mark.parametrize("key", [True, False])
def test_a_name_must_be_in_its_quote(quote, right, wrong, key):
    assert accepts(quote, right, key=key)
    assert not accepts(quote, wrong, key=key)


def test_a_description_may_supply_a_prefix_or_a_label_but_no_whole_key():
    assert accepts("invoice 42", "INV-0042", description="Written like INV-0001.", key=True)
    assert accepts("invoice 42", "INV0042", description="Written like INV0001.", key=True)
    assert not accepts("invoice 42", "INV-0001", description="Written like INV-0001.", key=True)
    assert accepts("took a cab", "travel", description="Such as food or travel.")
    assert not accepts("a new client", "Initech", description="Such as Initech.", key=True)


@pytest.mark.parametrize(
    ("text", "right", "wrong"),
    [
        ("I really prefer dark themes", "The user prefers dark themes.", "The user owns a sailing boat."),
        ("Ines called. She likes tea", "Ines likes tea", "Ines likes rum"),
        ("Ines is moving to Porto soon", "Ines moves to Porto soon.", "Marta moves to Porto soon."),
        (
            "we retry the upload three times",
            "Uploads are retried 3 times.",
            "Uploads are retried 5 times.",
        ),
        (
            "it shipped yesterday at last",
            "It shipped at last on 2025-06-10.",
            "It shipped at last on 2025-06-01.",
        ),
        ("我们的项目下周正式发布", "项目将在下周正式发布", "公司已经决定取消预算"),
    ],
)
def test_a_sentence_may_be_reworded_but_gains_no_name_or_number(text, right, wrong):
    assert accepts(text, right)
    assert not accepts(text, wrong)


def test_words_for_numbers_in_another_language_are_left_to_the_second_call():
    assert not accepts("Sie hat drei Kinder", 3, "int")
    assert accepts("Sie hat drei Kinder", 3, "int", lenient=True)
    assert not accepts("Sie hat 3 Kinder", 4, "int", lenient=True)
    assert not accepts("Sie hat ein Telefon", "555-0104", lenient=True)
    assert not accepts("She has children", 3, "int", lenient=True)


def test_nothing_is_stated_by_a_quote_about_something_else():
    for value, type_ in (("2025-06-11", "date"), (7, "int"), ("Oslo", "str"), ("7", "str")):
        assert not accepts("Ines joined the team", value, type_)


@pytest.mark.parametrize(
    ("text", "quote", "found"),
    [
        ("She said “it’s\n fine”.", "IT'S fine", "it’s\n fine"),
        ("paid 1,500 in all", "50", "1,500"),
        ("paid 150, then 50 more", "50", "50"),
        ("at the Cafe\u0301 Noir", "Café Noir", "Cafe\u0301 Noir"),
        ("王伟住在上海", "上海", "上海"),
    ],
)
def test_a_quote_is_found_in_whole_words(text, quote, found):
    assert text[slice(*locate(text, quote))] == found


@pytest.mark.parametrize("quote", ["", " . ", "\t", "Ines left"])
def test_an_empty_or_absent_quote_is_refused(quote):
    with pytest.raises(InvalidInput):
        locate("Ines joined.", quote)
