from datetime import datetime

import pytest

from xm.store.text.periods import periods_in

# A Wednesday.
NOW = datetime(2025, 12, 10, 18)


@pytest.mark.parametrize(
    ("question", "meant"),
    [
        ("What happened yesterday?", "2025-12-09/2025-12-10"),
        ("last 7 days", "2025-12-03/2025-12-11"),
        ("over the past two days", "2025-12-08/2025-12-11"),
        ("in the last three weeks", "2025-11-19/2025-12-11"),
        ("last week", "2025-12-01/2025-12-08"),
        ("last weekend", "2025-12-06/2025-12-08"),
        ("this quarter", "2025-10-01/2026-01-01"),
        ("two months ago", "2025-10-01/2025-11-01"),
        ("What did I say on Monday?", "2025-12-08/2025-12-09"),
        ("Dec 5 2025", "2025-12-05/2025-12-06"),
        ("December 5th, 2025", "2025-12-05/2025-12-06"),
        ("the 5th of Dec. 2025", "2025-12-05/2025-12-06"),
        ("2025/12/05", "2025-12-05/2025-12-06"),
        ("5 March", "2025-03-05/2025-03-06"),
        ("Q2 2024", "2024-04-01/2024-07-01"),
        ("5/3/2025", "2025-03-05/2025-03-06 2025-05-03/2025-05-04"),
        ("since 8 Dec", "2025-12-08/2025-12-09 2025-12-08/2025-12-11"),
        ("from 1 May to 3 May", "2025-05-01/2025-05-02 2025-05-01/2025-05-04 2025-05-03/2025-05-04"),
        ("March to May 2025", "2025-03-01/2025-04-01 2025-03-01/2025-06-01 2025-05-01/2025-06-01"),
        ("December 1-5", "2025-12-01/2025-12-02 2025-12-01/2025-12-06 2025-12-05/2025-12-06"),
        ("between 1 and 5 Dec", "2025-12-01/2025-12-02 2025-12-01/2025-12-06 2025-12-05/2025-12-06"),
        ("before March 2025", "1900-01-01/2025-03-01"),
        ("after June", "2025-07-01/2025-12-11"),
        ("Dec 5 '24", "2024-12-05/2024-12-06"),
        ("12/25/24", "2024-12-25/2024-12-26"),
        ("2025-12-05T10:00", "2025-12-05/2025-12-06"),
        ("last 24h", "2025-12-09/2025-12-10"),
        ("past 7d", "2025-12-03/2025-12-11"),
        ("last December", "2024-12-01/2025-01-01"),
        ("in 2024", "2024-01-01/2025-01-01"),
        ("my last day at work, port 2024, 2000 users", ""),
        ("What do we deploy on Friday?", ""),
        ("May I ask Jan about the last day of the trip?", ""),
        ("31 February, version 2024.1.2.3 and the last 9999 years", ""),
    ],
)
def test_a_period_in_words(question, meant):
    periods = sorted(periods_in(question, NOW, range(2025, 2026)))
    assert " ".join(f"{start.date()}/{end.date()}" for start, end in periods) == meant
