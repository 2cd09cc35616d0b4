"""Java's date patterns, DateRoller and DateFormater."""

from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipelines.java.dates import DatePattern


@pytest.fixture
def convert(folder):
    def define(text, plugin):
        plugins = [{"plugin": {"name": "date", "item": "fact", **plugin}}]
        step = {"class": "DataConverter", "previous": "filter", "next": "appender"}
        folder.define(task={"steps": {"jsoupDefault": {"dates": step | {"plugins": plugins}}}})
        folder.write("page.html", f"<h1>{text}")
        return folder

    return define


@pytest.mark.parametrize(
    ("text", "pattern", "roll", "expected"),
    [
        ("Dec '16", "MMM ''YY", "DAY_OF_MONTH=ceil", "2016-12-31 00:00"),
        ("FEBRUARY 24", "yyyy-MM|MMM yy", "DAY_OF_MONTH=ceil", "2024-02-29 00:00"),
        ("31-02-2016", "dd-MM-yyyy", "HOUR_OF_DAY=0", "2016-03-02 00:00"),
        ("1/3/46", "d/M/yy", "MINUTE=5", "2046-03-01 00:05"),
        ("1/4/46", "d/M/yy", "MINUTE=5", "1946-04-01 00:05"),
        ("20160415", "yyyyMMdd", "DAY_OF_MONTH=round", "2016-04-01 00:00"),
        ("20160416", "yyyyMMdd", "DAY_OF_MONTH=round", "2016-04-30 00:00"),
        ("2016", "yyyy", "MONTH=2 DATE=ceil HOUR_OF_DAY=ceil", "2016-03-31 23:00"),
        ("2016-05-04", "yyyy-MM-dd", "DAY_OF_YEAR=ceil", "2016-12-31 00:00"),
        ("Wed 2016-05-04", "EEE yyyy-MM-dd", "DAY_OF_WEEK=floor", "2016-05-01 00:00"),
        ("2016-06-08", "yyyy-MM-dd", "WEEK_OF_MONTH=ceil", "2016-06-29 00:00"),
        ("2016-06-08", "yyyy-MM-dd", "WEEK_OF_YEAR=2", "2016-01-06 00:00"),
        ("2016 at 12:30 am", "yyyy 'at' hh:mm a", "SECOND=0", "2016-01-01 00:30"),
        ("2016 23:00 +0000", "yyyy HH:mm Z", "SECOND=0", "2016-01-02 00:00"),
    ],
)
def test_date_roller(convert, text, pattern, roll, expected):
    options = {"inPattern": pattern, "outPattern": "yyyy-MM-dd HH:mm", "roll": roll}
    assert convert(text, {"class": "DateRoller", **options}).lines() == [f"t|{expected}"]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("2016-05-04 10:00 -0330", {"inPattern": "yyyy-MM-dd HH:mm Z"}, "2016-05-04T10:00-03:30"),
        ("2016 Asia/Tokyo", {"inPattern": "yyyy VV"}, "2016-01-01T00:00+09:00"),
        ("01/02/2016", {"inPattern": "MM/dd/yyyy|dd/MM/yyyy"}, "2016-02-01T00:00+01:00"),
        ("4. maj 2016", {"inPattern": "d. MMM y", "locale": "da_DK"}, "2016-05-04T00:00+02:00"),
    ],
)
def test_date_formater(convert, text, options, expected):
    plugin = {"class": "DateFormater", "outPattern": "yyyy-MM-dd'T'HH:mmXXX", **options}
    assert convert(text, plugin).lines() == [f"t|{expected}"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("01-02-2016 or so", "does not fit the date pattern"), ("31-02-2016", "is not a date")],
)
def test_a_bad_date_fails_the_task(convert, text, cause):
    plugin = {"class": "DateFormater", "inPattern": "dd-MM-yyyy", "outPattern": "yyyy"}
    assert f"fact: `{text}` {cause}" in convert(text, plugin).error()


@given(
    moment=st.datetimes(timezones=st.just(UTC)).filter(lambda moment: moment.year >= 1000),
    pattern=st.sampled_from(
        ["yyyy-MM-dd'T'HH:mm:ss.SSSZ", "yyyyMMddHHmmssSSS", "EEEE d MMMM y, h:m:s.SSS a XXX"]
    ),
    lenient=st.booleans(),
)
def test_what_is_written_can_be_read(moment, pattern, lenient):
    dates = DatePattern(pattern)
    read = dates.parse(dates.format(moment), datetime.now(UTC), lenient=lenient)
    assert read == moment.replace(microsecond=moment.microsecond // 1000 * 1000)
