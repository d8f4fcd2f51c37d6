"""The spellings of a date and time, as what the clock showed and that clock's offset from UTC."""

import polars as pl

from fleetwhy_schemas.project import DateOrder

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_STAMP = (
    r"(?-u)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<a>\d{1,4}|[a-z]{3,9})(?P<mark>[-/. ]) ?(?P<b>\d{1,2}|[a-z]{3,9})[-/., ] ?(?P<c>\d{1,4})"
    r"(?:(?:t|,? |_)(?P<hour>\d{1,2})[:.](?P<minute>\d\d)(?:[:.](?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
    r" ?(?P<half>[ap])?(?:\.?m\.?)? ?(?P<utc>z|utc|gmt)?(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>[0-5]\d)?)?)?$"
)
_COMPACT = r"^(\d{4})(\d\d)(\d\d)[t_ ]?(\d\d)(\d\d)(\d\d)"
_EPOCH_DIGITS = {10: 1e6, 13: 1e3, 16: 1.0, 19: 1e-3}
_HOURS = (1970_01_01_00, 2099_12_31_24)
_DAY, _MONTH, _HOUR = r"(0[1-9]|[12]\d|3[01])", r"(0[1-9]|1[0-2])", r"([01]\d|2[0-4])"
_AMBIGUOUS = {
    "YYMMDDHHMM": rf"[0-3]\d{_MONTH}{_DAY}{_HOUR}[0-5]\d",
    "DDMMYYHHMM": rf"{_DAY}{_MONTH}[0-3]\d{_HOUR}[0-5]\d",
    "MMDDYYHHMM": rf"{_MONTH}{_DAY}[0-3]\d{_HOUR}[0-5]\d",
    "DDMMYYYYHH": rf"{_DAY}{_MONTH}20[0-3]\d{_HOUR}",
    "MMDDYYYYHH": rf"{_MONTH}{_DAY}20[0-3]\d{_HOUR}",
}
_SAMPLE = 1000


def read_iso(cells: pl.Series) -> pl.DataFrame:
    """The `clock` and `offset` of ISO 8601 as programs write it, which polars reads far faster than a pattern."""
    full_year = pl.first().str.find("-", literal=True) == 4  # polars would take 13-3-26 for the year 13
    cell = pl.when(full_year).then(pl.first().str.replace(" ", "T", literal=True))
    zoned = pl.first().str.slice(19).str.contains_any(["Z", "z", "+", "-"])
    aware, naive = (
        pl.when(fits).then(cell).str.to_datetime(spelling, time_unit="us", strict=False, cache=False).dt.epoch("us")
        for fits, spelling in ((zoned, "%Y-%m-%dT%H:%M:%S%.f%#z"), (~zoned, "%Y-%m-%dT%H:%M:%S%.f"))
    )
    return cells.to_frame().select(clock=pl.coalesce(aware, naive), offset=pl.when(zoned).then(pl.lit(0, pl.Int64)))


def read_numbers(values: pl.Series) -> tuple[pl.Series, bool]:
    """Microseconds, and whether they are a clock's YYYYMMDDHH and not a count since 1970.

    As seconds, those would lie in 2032 to 2036, and even there only one in a hundred spells an hour.
    """
    value, numbers = pl.first(), values.cast(pl.Float64, strict=False)
    if numbers.is_between(*_HOURS).any():
        whole = value.cast(pl.Int64, strict=False)
        day, hour = (whole // 100).cast(pl.String), whole % 100
        midnight = day.str.to_datetime("%Y%m%d", time_unit="us", strict=False).dt.epoch("us")
        possible = value.is_between(*_HOURS) & (hour <= 24) & (value == whole)
        clock = numbers.to_frame().select(pl.when(possible).then(midnight + hour * 3_600_000_000)).to_series()
        if 2 * clock.count() > numbers.is_finite().sum():
            return clock, True
    return _read_epoch(numbers), False


def ambiguous_layouts(values: pl.Series) -> list[str]:
    """The layouts of ten digits that nearly all of these numbers spell, unless they pass for seconds since 1970.

    Seconds spell one only for minutes on end. They pass if they lie before 2038, and are whole minutes apart or too
    few to tell.
    """
    if not (values.dtype.is_numeric() or values.dtype == pl.String):
        return []
    values = values.drop_nulls()
    if len(values) > _SAMPLE:
        values = values.sample(_SAMPLE, with_replacement=True, seed=0)
    numbers = values.cast(pl.Float64, strict=False).drop_nulls().drop_nans().unique()
    whole = numbers.filter(numbers % 1 == 0).cast(pl.Int64, strict=False)
    digits, found = whole.cast(pl.String).str.zfill(10), []
    for layout, pattern in _AMBIGUOUS.items():
        stamps = whole.filter(digits.str.contains(f"^{pattern}$"))
        unlike_seconds = (stamps >= 2**31).any() or (len(stamps) > 2 and (stamps % 60).n_unique() > 1)
        if unlike_seconds and len(stamps) >= 0.9 * len(numbers):
            found.append(layout)
    return found


def _read_epoch(values: pl.Series) -> pl.Series:
    """Microseconds from seconds, milli-, micro- or nanoseconds since 1970, told apart by their size."""
    value = pl.first()
    options = [
        pl.when(value.is_between(0.6 * 10 ** (digits - 1), 5.0 * 10 ** (digits - 1))).then(value * scale)
        for digits, scale in _EPOCH_DIGITS.items()
    ]
    return values.to_frame().select(pl.coalesce(options).round().cast(pl.Int64)).to_series()


def split(cells: pl.Series) -> pl.DataFrame:
    """The parts of each spelling. Where `open`, `a` and `b` are day and month in an order yet to be settled."""
    plain = cells.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ")
    parts = plain.str.replace(_COMPACT, "${1}-${2}-${3} ${4}:${5}:${6}").str.extract_groups(_STAMP).struct.unnest()
    month = {name: number for number, name in enumerate(_MONTHS, 1)}
    named = {part: pl.col(part).str.head(3).replace_strict(month, default=None) for part in "ab"}
    year_first = pl.col("a").str.contains(r"^\d{4}$")
    return parts.with_columns(
        pl.col("c", "hour", "minute", "second", "hours", "minutes").cast(pl.Int64),
        *(pl.coalesce(named[part], pl.col(part).cast(pl.Int64, strict=False)).alias(part) for part in "ab"),
        year_first=year_first,
        short_year=~year_first & (pl.col("c").str.len_bytes() == 2),
        month_first=named["a"].is_not_null(),
        open=~year_first & named["a"].is_null() & named["b"].is_null(),
    )


def join(parts: pl.DataFrame, order: DateOrder) -> pl.DataFrame:
    """The `clock` and `offset`, in microseconds, of what `split` gave. An impossible date or time has no clock."""
    a, b, c, hour = pl.col("a"), pl.col("b"), pl.col("c"), pl.col("hour").fill_null(0)
    month_first = pl.col("month_first") | (pl.col("open") & (order == "mdy"))
    year = pl.when("short_year").then(c + pl.when(c < 70).then(2000).otherwise(1900)).otherwise(c)
    date = (
        pl.when("year_first")
        .then(pl.format("{}-{}-{}", a, b, c))
        .when(month_first)
        .then(pl.format("{}-{}-{}", year, a, b))
        .otherwise(pl.format("{}-{}-{}", year, b, a))
    ).str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)
    minute, second = pl.col("minute").fill_null(0), pl.col("second").fill_null(0)
    twelve = pl.col("half").is_not_null()
    seconds = pl.when(twelve).then(hour % 12 + 12 * (pl.col("half") == "p")).otherwise(hour) * 3600
    seconds += minute * 60 + second
    possible = (minute < 60) & (second <= 60) & (seconds <= 86400) & ~(twelve & (hour > 12))
    micros = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    offset = (pl.col("hours") * 60 + pl.col("minutes").fill_null(0)) * pl.when(sign="-").then(-1).otherwise(1)
    return parts.select(
        clock=pl.when(possible & (pl.col("hours").fill_null(0) <= 14)).then(
            date.dt.epoch("us") + seconds * 1_000_000 + micros
        ),
        offset=pl.coalesce(offset * 60_000_000, pl.when(pl.col("utc").is_not_null()).then(0)),
    )
