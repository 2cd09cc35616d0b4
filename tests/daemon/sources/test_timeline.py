from datetime import UTC, datetime, timedelta

from hypothesis import given
from hypothesis import strategies as st

from daemon.sources.datafordeler.timeline import resolve

START = datetime(2020, 1, 1, tzinfo=UTC)


def day(number):
    return START + timedelta(days=number)


@given(st.lists(st.tuples(st.integers(0, 12), st.booleans()), min_size=1, max_size=6), st.randoms())
def test_merging_deltas_and_following_the_clock_agrees_with_the_register(edits, random):
    """Each day one edit is registered, which may be backdated, future-dated or an ending."""
    truth, timeline = [], resolve([], START)
    for today in range(14):
        delta, now = [], day(today).isoformat()
        if today < len(edits):
            start, ends = day(edits[today][0]).isoformat(), edits[today][1]
            for old in [row for row in truth if (row["virkningTil"] or "never") > start]:
                truth.remove(old)
                delta.append(old | {"registreringTil": now})
                if old["virkningFra"] < start:
                    truth.append(old | {"registreringFra": now, "virkningTil": start})
            if not ends:
                period = {"virkningFra": start, "virkningTil": None, "registreringTil": None}
                truth.append(period | {"registreringFra": now, "value": today})
            delta += [row for row in truth if row["registreringFra"] == now]
            random.shuffle(delta)
        if delta or (timeline.due and timeline.due <= day(today)):
            known = filter(None, [timeline.current, *timeline.others])
            timeline = resolve([*known, *delta], day(today))
        holding = [r for r in truth if r["virkningFra"] <= now < (r["virkningTil"] or "never")]
        assert [timeline.current] == (holding or [None])
