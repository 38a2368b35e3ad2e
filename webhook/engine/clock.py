"""The date that exceptions expire by. `decide` takes it as an argument, so that it stays pure."""

from datetime import date, timedelta
from functools import lru_cache
from time import time


def today() -> date:
    """The date in UTC."""
    return _date(time() // 86400)


@lru_cache(maxsize=1)
def _date(days: float) -> date:
    return date(1970, 1, 1) + timedelta(days)
