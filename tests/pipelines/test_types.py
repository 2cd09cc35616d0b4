"""Typed values: what is read, and what is refused in place of a guess."""

import random
from contextlib import suppress
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from babel.numbers import format_compact_decimal, format_currency

from parsers.values import read_date, read_number
from pipelines.definitions.columns import TypeOptions
from pipelines.plugins.types import NAMED_NULL, Unreadable, ValueReader

LANGUAGES = "da sv nb fi de nl en fr es pt it pl cs hu ro ru uk bg el tr id vi ja zh ko th"


class Refusal(Exception):
    pass


def read(kind, locale, *values, **options):
    options = TypeOptions(type=kind, locale=locale, **options)
    reader = ValueReader(options, None, ZoneInfo("Europe/Copenhagen"))
    if isinstance(value := reader.read(values)[0], Unreadable):
        raise Refusal(value.cause)
    return value


READ = {
    ("number", "da_DK"): {
        "1.234,56 kr.": 1234.56, "kr. 1.234": 1234.0, "kr.49,95": 49.95, "1 234,5": 1234.5,
        "1.299,-": 1299.0, "49,- kr.": 49.0, "\u22125,5 °C": -5.5, "-kr. 5": -5.0, "DKK -5": -5.0,
        "100,00-": -100.0, "85 m2": 85.0, "2,15 kr./kWh": 2.15, "12 %": 12.0, "+3": 3.0,
        "fra 49 kr.": 49.0, "5 km": 5.0, "- 12,50": -12.5, "-": None, "": None, 1.5: 1.5,
        "\u200e\u22125": -5.0, "\uff0d5 kr.": -5.0, "▲ 3,2 %": 3.2, "★ 4,5": 4.5, "12 t": 12.0,
        "5 m": 5.0, "512 MB": 512.0, "3 pr. tusind": 3.0, "250 milliliter": 250.0, "1.200¹": 1200.0,
        "99 kr./md.": 99.0, "120円": 120.0, "500 шт": 500.0, "20 kr./m²": 20.0, "6 mdr.": 6.0,
        "15 kr./l": 15.0, "99 kr. md.": 99.0, "15 kr. l": 15.0,
        "Down jacket 50 kr.": 50.0, "Dr. Oetker 25 kr.": 25.0,
    },
    ("number", None): {
        "$1,234": 1234.0, "1,234.50": 1234.5, "0.125": 0.125, "£51.77": 51.77, "-$.5": -0.5,
        "1.5e3": 1500.0, "1,234,567": 1234567.0, "Rs.500": 500.0,
    },
    ("number", "de_CH"): {"CHF 1'234.50": 1234.5},
    ("integer", None): {"In stock (22 available)": 22, "1,234": 1234, "007": 7, 3.0: 3},
    ("integer", "da"): {"1.200 på lager": 1200, "3 T-shirts": 3},
    ("boolean", None): {"Ja": 1, "FALSE": 0, True: 1, 0: 0},
    ("date", "da_DK"): {
        "03.04.2026": "2026-04-03", "3/4-2026": "2026-04-03", "03-04-26": "2026-04-03",
        "fredag den 3. april 2026": "2026-04-03", "3. okt. 2026 kl. 14.30": "2026-10-03",
        "3 May 2026": "2026-05-03",
    },
    ("date", "en_US"): {"03/04/2026": "2026-03-04"},
    ("date", None): {
        "25/03/2026": "2026-03-25", "March 3rd, 2026": "2026-03-03", "20260304": "2026-03-04",
        "2026-03-04T23:30:00-05:00": "2026-03-04", "2026/3/4": "2026-03-04",
        "25.03.2026": "2026-03-25",
    },
    ("datetime", None): {
        "Wed, 04 Mar 2026 10:00:00 +0100": "2026-03-04T09:00:00Z",
        "Wed, 4 Mar 26 10:00 EST": "2026-03-04T15:00:00Z",
        "2026-07-01 12:00": "2026-07-01T10:00:00Z",
        "2026-07-01 12:00:00 UTC": "2026-07-01T12:00:00Z",
        "2026-03-04T10:00:00.000Z": "2026-03-04T10:00:00.000Z",
        "Mar 4, 2026 at 12:05 AM": "2026-03-03T23:05:00Z",
        "March 4, 2026 3:05 pm": "2026-03-04T14:05:00Z",
        1772618400: "2026-03-04T10:00:00Z",
        1772618400250: "2026-03-04T10:00:00.250Z",
    },
}  # fmt: skip
REFUSED = {
    ("number", "da_DK"): [
        "12.50", "1,234.56", "1.23.456", "10-20", "2 for 30", "1,2 mio. kr.", "5k/md", "< 5",
        "(7,51)", "Udsolgt", "Pris - 5 kr", "--5", "49 95", "1½", "1" * 500, "0.125", [1],
        "120万円", "3,5 млн ₽", "5 kr. mio.", "5k",
        "▼ 3,2 %", "3,2 % ↓", "🔻3", "12,50 CR", "12,50 Dr.", "minus 5", "÷5",
        "(7,51) kr.", "kr. (7,51)", "(3,2 %)", "310,00 kr-", "1,2 mia/år", "mio. kr. 5",
        "TDKK 500", "500 t.kr.", "500 t. kr.", "5 MSEK", "DKKm 5", "€5m", "2 bn", "3 Md€", "49⁹⁵",
        "10³", "2⅓", "1,2 millioner", "4 tys. zł", "3 k kr", "2 Mrd. €", "ned 3 %",
        "faldt med 3 %", "12,50 kr. CR",
    ],
    ("number", None): ["1.234 kr.", "1,234", "49,95", "1.234,56", "NaN", "1.2.3", "$5M", "#DIV/0!"],
    ("integer", None): ["1.5", "1.000", "9" * 20, 1.5],
    ("boolean", None): ["maybe", 2],
    ("date", None): ["03/04/2026", "4 March", "31.02.2026", "yesterday", "3. maj 2026", "01/02/03"],
    ("date", "da_DK"): ["03/25/2026"],
    ("datetime", None): ["2026-10-25 02:30", "2026-03-29 02:30", "2026-03-04 25:00", "14:30"],
}  # fmt: skip


@pytest.mark.parametrize(("kind", "locale"), READ)
def test_values_that_are_read(kind, locale):
    expected = READ[kind, locale]
    assert {v: repr(read(kind, locale, v)) for v in expected} == {
        v: repr(r) for v, r in expected.items()
    }


@pytest.mark.parametrize(("kind", "locale"), REFUSED)
def test_values_that_are_refused(kind, locale):
    for value in REFUSED[kind, locale]:
        with pytest.raises(Refusal):
            pytest.fail(f"{value} was read as {read(kind, locale, value)}")


def test_options_settle_what_the_text_does_not():
    assert read("number", None, "1.234", "12.5") == 1.234
    assert read("number", None, "Udsolgt", missing="udsolgt") is NAMED_NULL
    assert read("integer", None, "2 for 30", match=r"for (\d+)") == 30
    assert read("date", None, "2026|04", pattern="yyyy-MM", missing="2026|04") is NAMED_NULL
    assert read("date", None, "2026M04", pattern="yyyy'M'MM") == "2026-04-01"
    assert read("datetime", None, "2026-10-25 02:30", timezone="UTC") == "2026-10-25T02:30:00Z"


@pytest.mark.parametrize("locale", ["da_DK", "en_US", "de_DE", "fr_FR", "sv_SE", "nb_NO", "en_IN"])
def test_any_amount_that_a_locale_writes_is_read_back(locale):
    rng = random.Random(locale)
    for _ in range(200):
        amount = Decimal(rng.randrange(-(10 ** rng.randrange(1, 12)), 10**9)) / 100
        text = format_currency(amount, rng.choice(["DKK", "EUR", "USD"]), locale=locale)
        assert read("number", locale, text) == float(amount), text


@pytest.mark.parametrize(
    "locale",
    LANGUAGES.split(),
)
def test_no_word_for_millions_is_dropped(locale):
    for size in 10**6, 5 * 10**6, 25 * 10**9:
        for form in "short", "long":
            text = format_compact_decimal(size, format_type=form, locale=locale) + " €"
            with pytest.raises(Refusal):
                pytest.fail(f"{text} was read as {read('number', locale, text)}")
            if size < 10**9:  # Larger ones may be rounded.
                assert read("number", locale, text, scale="words") == size, text


@pytest.mark.parametrize(
    ("kind", "locale", "text", "options", "hint"),
    [
        (
            "number",
            None,
            "4,210",
            {},
            "give its `locale`, as it is 4210 in en_US and 4.21 in da_DK",
        ),
        ("number", None, "4.210 m", {}, "it is 4.21 in en_US and 4210 in da_DK"),
        ("number", None, "49,95", {}, "give its `locale`, as it is 49.95 in da_DK"),
        ("number", "da", "12.50", {}, "as da writes them; it is 12.5 in en_US"),
        ("number", "en", "1,200 of 5", {}, "writes them; take the number with `match`"),
        ("number", "en", "1-2", {"match": ".+"}, "writes them; narrow its `match`"),
        ("number", "en", "Ask", {"missing": "Free"}, "writes them; add it to `missing`"),
        ("date", None, "3/4/2026", {}, "2026-03-04 or 2026-04-03; give its `locale` or `pattern`"),
        ("date", "sv", "3/4/2026", {}, "2026-03-04 or 2026-04-03; give its `pattern`"),
        ("date", "da", "i går", {}, "knows; give its `pattern`"),
    ],
)
def test_a_hint_shows_each_reading_and_asks_for_nothing_given(kind, locale, text, options, hint):
    with pytest.raises(Refusal) as refusal:
        read(kind, locale, text, **options)
    assert str(refusal.value).endswith(hint)


def test_a_page_and_a_bill_never_read_a_value_differently():
    rng = random.Random(1)
    signs = ["{}", "-{}", "{}-", "({})", "{} CR", "kr. {}", "-€ {}", "\u2212{} DKK", "+{}"]
    compared = 0
    for _ in range(1000):
        locale, point = rng.choice([("da_DK", ","), ("en_US", ".")])
        digits = rng.choice(["7", "1.234", "1,234", "1 234,5", "12,345.67", "0,5", "49,-", "007"])
        text = rng.choice(signs).format(digits)
        with suppress(Refusal):
            on_page, on_bill = read("number", locale, text), read_number(text, point)
            assert on_bill is None or on_page == float(on_bill), text
            compared += on_bill is not None
    assert compared > 300
    for text in "04.03.70", "04.03.68", "4/3-2026", "4. marts 99":
        assert read("date", "da_DK", text) == str(read_date(text, day_first=True))
    assert read_date("04.03.70", day_first=True).year == 1970
