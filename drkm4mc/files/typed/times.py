"""Dates and durations, which every statistics program stores as numbers with a format."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

DAY = 86_400


class TimeFormat(NamedTuple):
    """The formats that match `pattern` count units of so many seconds, from an `origin` unless they are durations."""

    pattern: str
    seconds: float
    origin: str | None


# The first that matches the start of a format's name counts.
SPSS_FORMATS = [
    TimeFormat(r"[AEJS]?DATE|YMDHMS|QYR|MOYR|WKYR", 1, "1582-10-14"),
    TimeFormat(r"[DM]?TIME", 1, None),
]
SAS_FORMATS = [
    TimeFormat(r"DATETIME|DATEAMPM|MDYAMPM|DT[A-Z]|NLDATM|([BE]|IS|ND)8601(D[NTXZ]|LX)|[A-Z]{3}DFDT", 1, "1960-01-01"),
    TimeFormat(r"TIME|TOD|HHMM|HOUR|MMSS|NLTIM|([BE]|IS|ND)8601(T[MXZ]|LZ)", 1, None),
    TimeFormat(
        r"DATE|DAY\b|DAY\d|DDMMYY|MMDDYY|MMYY|YY(MM|MON|Q|WEEK)|YEAR|MON(YY|TH|NAME)|QTR|WEEK(DA|[UVW])|WORDDAT|DOWNAME|JUL(DAY|IAN)"
        r"|NLDATE|([BE]|IS|ND)8601DA|[A-Z]{3}DF(DD|DE|DN|DWN|MN|MY|WDX|WKX)|MINGUO|NENGO",
        DAY,
        "1960-01-01",
    ),
]
STATA_FORMATS = [
    TimeFormat(r"%-?t[cC][Hh]{1,2}[:.]", 1e-3, None),
    TimeFormat(r"%-?t[cC]", 1e-3, "1960-01-01"),
    TimeFormat(r"%-?t?d", DAY, "1960-01-01"),
]
_STATA_PERIODS = {"w": 52, "m": 12, "q": 4, "h": 2}  # in a year


def durations(values: pd.Series, seconds: float) -> pd.Series:
    microseconds = np.round(values.to_numpy(float, na_value=np.nan) * seconds * 1e6)
    microseconds[~(np.abs(microseconds) < 2**62)] = np.nan  # the latest of no dates is -Inf
    return pd.Series(microseconds.astype("timedelta64[us]"))


def with_format(values: pd.Series, name: str, formats: list[TimeFormat]) -> pd.Series:
    """Dates or durations, if the format of this `name` makes them so."""
    if period := re.match(r"%-?t([wmqh])", name):
        return _first_days(values, _STATA_PERIODS[period[1]])
    for pattern, seconds, origin in formats:
        if re.match(pattern, name if name.startswith("%") else name.upper()):
            elapsed = durations(values, seconds)
            return elapsed if origin is None else elapsed + np.datetime64(origin, "us")
    return values


def _first_days(values: pd.Series, in_a_year: int) -> pd.Series:
    """Of Stata's weeks, months, quarters or halves since 1960. Its weeks start anew in each year."""
    years, within = np.divmod(values.to_numpy(float, na_value=np.nan), in_a_year)
    new_year = np.datetime64("1960", "Y") + years.astype("timedelta64[Y]")
    elapsed = (
        (7 * within).astype("timedelta64[D]") if in_a_year == 52 else (within * 12 / in_a_year).astype("timedelta64[M]")
    )
    return pd.Series((new_year + elapsed).astype("datetime64[us]"))
