from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from daemon.common.timing import Schedule

ZONE = ZoneInfo("Europe/Copenhagen")


@pytest.mark.parametrize(
    ("text", "start", "expected"),
    [
        ("1h 30m", "2026-01-01T00:00", ["01-01 01:30+01", "01-01 03:00+01"]),
        ("2 Days", "2026-01-01T00:00", ["01-03 00:00+01"]),
        ("@daily", "2026-01-01T00:00", ["01-02 00:00+01"]),
        # 2026-01-02 is a Friday.
        ("0 9 * * 1-5", "2026-01-02T08:00", ["01-02 09:00+01", "01-05 09:00+01"]),
        ("0 9 * * 7", "2026-01-02T08:00", ["01-04 09:00+01"]),
        ("0 9 * * SAT-sun", "2026-01-02T08:00", ["01-03 09:00+01", "01-04 09:00+01"]),
        ("0 9 * * */2", "2026-01-03T10:00", ["01-04 09:00+01", "01-06 09:00+01"]),
        ("0 9 13 * fri", "2026-01-08T00:00", ["01-09 09:00+01", "01-13 09:00+01"]),
        ("30 2 * * *", "2026-10-25T00:00", ["10-25 02:30+02", "10-26 02:30+01"]),
        ("30 * * * *", "2026-10-25T02:00", ["10-25 02:30+02", "10-25 02:30+01", "10-25 03:30+01"]),
        ("30 2 * * *", "2026-03-29T00:00", ["03-29 03:30+02", "03-30 02:30+02"]),
    ],
)
def test_the_next_times(text, start, expected):
    moment, times = datetime.fromisoformat(start).replace(tzinfo=ZONE).astimezone(UTC), []
    for _ in expected:
        moment = Schedule(text).after(moment, ZONE)
        times.append(moment.astimezone(ZONE).strftime("%m-%d %H:%M%z")[:-2])
    assert times == expected


@pytest.mark.parametrize(
    "text", ["", "5", "0s", "-1h", "soon", "* * * *", "60 * * * *", "*/0 * * * *", "0 0 30 2 *"]
)
def test_what_is_no_schedule_is_refused(text):
    with pytest.raises(ValueError, match=r"."):
        Schedule(text)
