import json
import logging
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pymc_afts.reading import files, read_series, read_table

INPUTS = Path(__file__).parent / "inputs"
EXPECTED = json.loads((INPUTS / "expected.json").read_text())
PUBLISHED = Path(__file__).parents[2] / "shared" / "data"
DAYS = pd.DatetimeIndex(["2021-03-12", "2021-03-15", "2021-03-16"])
PRICES = [1234.5, 1240.25, 999.75]


def rows(template, decimal=".", thousands=""):
    marks = str.maketrans({".": decimal, ",": thousands})
    return "".join(
        template.format(d=day, p=f"{price:,}".translate(marks), n=n, t=int(day.timestamp())) + "\n"
        for n, (day, price) in enumerate(zip(DAYS, PRICES, strict=True), start=1)
    )


ISO = rows("{d:%F},{p}")


def assert_prices(series):
    assert series.index.tolist() == DAYS.tolist()
    assert series.tolist() == PRICES


@pytest.mark.parametrize("name", EXPECTED)
def test_sample_files(name):
    expected = EXPECTED[name]
    ambiguous = name.startswith(("french", "tsay_noheader"))
    series = read_series(INPUTS / name, expected["column"] if ambiguous else None)
    assert series.name == expected["column"]
    assert len(series) == expected["n_obs"]
    assert series.iloc[[0, -1]].tolist() == [expected["first_value"], expected["last_value"]]
    if expected["first_date"] is None:
        assert isinstance(series.index, pd.RangeIndex)
    else:
        ends = series.index[[0, -1]].astype(str).tolist()
        assert ends == [expected["first_date"], expected["last_date"]]
    assert read_table(INPUTS / name)[series.name].dropna().tolist() == series.tolist()


@pytest.mark.skipif(not PUBLISHED.is_dir(), reason="the published data sets are not present")
@pytest.mark.parametrize(
    ("name", "has_header", "dated"),
    [
        ("tsay/d-ibmvwewsp6203.txt", False, True),
        ("tsay/d-spcscointc.txt", True, False),
        ("tsay/m-3m4608.txt", True, True),
        ("tsay/m-fac9003.txt", True, False),
        ("tsay/m-intc7308.txt", True, True),
        ("tsay/q-gnp4791.txt", False, False),
        ("tsay/sp500.dat.txt", False, False),
        ("benchmarks/dem2gbp.csv", True, False),
        ("benchmarks/gp_simulated.csv", True, False),
        ("benchmarks/hamilton_gnp.csv", True, True),
        ("benchmarks/ksc_sterling.csv", True, False),
    ],
)
def test_published_files(name, has_header, dated):
    expected = pd.read_csv(
        PUBLISHED / name,
        sep="," if name.endswith("csv") else r"\s+",
        header=0 if has_header else None,
        index_col=0 if dated else None,
    )
    table = read_table(PUBLISHED / name)
    assert table.columns.tolist() == expected.columns.tolist()
    assert table.index.astype(str).str.replace("-", "").tolist() == list(map(str, expected.index))
    np.testing.assert_array_equal(table, expected)


LAYOUTS = {
    "stooq": "<TICKER>,<PER>,<DATE>,<TIME>,<OPEN>,<CLOSE>,<VOL>\n"
    + rows("SPY.US,D,{d:%Y%m%d},000000,1,{p},5"),
    "stooq polish": "Data,Otwarcie,Zamkniecie,Wolumen\n" + rows("{d:%F},1,{p},5"),
    "ecb portal": '"DATE","TIME PERIOD","Dollar (EXR.D)"\n' + rows('"{d:%F}","{d:%d %b %Y}","{p}"'),
    "ecb api": "KEY,FREQ,TIME_PERIOD,OBS_VALUE,DECIMALS,TITLE\n"
    + rows('EXR.D,D,{d:%F},{p},4,"Reference exchange rate, US dollar; 2:15 pm (C.E.T.)"'),
    "federal reserve": "Series Description,Yield\nUnit:,Percent\nMultiplier:,1\nTime Period,Y10\n"
    + ISO
    + "2021-03-17,ND\n",
    "bloomberg": "Security,SPX Index\nStart Date,3/12/2021\nPeriod,D\n\nDate,PX_LAST,PX_VOLUME\n"
    + rows("{d:%m/%d/%Y},{p},#N/A N/A"),
    "alpha vantage": "date,1. open,4. close,5. adjusted close\n" + rows("{d:%F},1,2,{p}"),
    "binance": rows("{t}000,1,2,1,{p},5,{t}999,1,2,3,4,0"),
    "unix seconds": "time,open,close\n" + rows("{t},1,{p}"),
    "crsp": "PERMNO,date,TICKER,RET\n10107,20210311,MSFT,C\n" + rows("10107,{d:%Y%m%d},MSFT,{p}"),
    "german": "Datum;Eröffnung;Schlußkurs\n" + rows("{d:%d.%m.%y};1,5;{p} €", ",", "."),
    "german quoted": "Datum,Zuletzt,Vol.\n" + rows('{d:%d.%m.%Y},"{p}","1,2M"', ",", "."),
    "french": "Date;Ouverture;Clôture\n" + rows("{d:%d} mars {d:%Y};1,5;{p}", ",", "\u202f"),
    "swiss": "Date;Close\n" + rows("{d:%F};CHF {p}", ".", "'"),
    "month names": "Date,Close\n" + rows('"{d:%a, %B %d, %Y}",{p}'),
    "stata": "date,close\n" + rows("{d:%d%b%Y},{p}"),
    "serial days": "Date,Close\n44267,1234.5\n44270,1240.25\n44271,999.75\n",
    "date parts": "Day,Month,Year,Value\n" + rows("{d:%d},{d:%b},{d:%Y},{p}"),
    "unnamed date parts": rows("{d:%Y %m %d}  {p}"),
    "daylight saving": "Date,Close\n2021-03-12 00:00:00-05:00,1234.5\n"
    "2021-03-15 00:00:00-04:00,1240.25\n2021-03-16 00:00:00-04:00,999.75\n",
    "closing times": "Date,Close\n" + rows("{d:%F}T23:30:00.000+09:00,{p}"),
    "quantmod": '"SPY.Open" "SPY.Close" "SPY.Adjusted"\n' + rows('"{d:%F}" 1 2 {p}'),
    "all quoted": '"Day of trade","Close"\n' + rows('"{d:%F}","{p}"'),
    "unix under any name": "stamp,close\n" + rows("{t},{p}"),
    "row numbers": ",Date,Value\n" + rows("{n},{d:%F},{p}"),
    "unnamed series": ",0\n" + ISO,
    "numeric name": "Date,7203\n" + ISO,
    "spaces": "Prices of a share in 2021\nDate Close Adj Close\n" + rows("{d:%F}  1  {p}"),
    "spaces and decimal commas": "date value\n" + rows("{d:%Y%m%d} {p}", ","),
    "units and total": "Date,Close\n,USD\n" + ISO + "Total,3474.5\nSource: a vendor\n",
    "joined files": "Date,Close\n" + ISO + "Date,Close\n" + ISO,
    "empty adjusted close": "Date,Close,Adj Close\n" + rows("{d:%F},{p},"),
    "damage in another column": "Date,Open,Close\n" + rows("{d:%F},x{n},{p}"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(write, layout):
    assert_prices(read_series(write(LAYOUTS[layout])))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [LAYOUTS["german"], LAYOUTS["french"].replace("\u202f", "\xa0"), rows("{d:%F},£{p}")],
    ids=["german", "french", "pounds"],
)
def test_encodings(write, text, encoding):
    assert_prices(read_series(write(text, encoding)))


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("date,x\n195104,1.5\n195105,2", pd.Period("1951-04")),
        ("date,x\n1951M4,1.5\n1951M5,2", pd.Period("1951-04")),
        ("date,x\nApr-51,1.5\nMay-51,2", pd.Period("1951-04")),
        ("Date,x\n1871.1,1.5\n1872.01,2", pd.Period("1871-10")),
        ("year,mon,x\n1951,4,1.5\n1951,5,2", pd.Period("1951-04")),
        ("date,x\nQ2 1951,1.5\nQ3 1951,2", pd.Period("1951Q2")),
        ("year,quarter,x\n1951,2,1.5\n1951,3,2", pd.Period("1951Q2")),
        ("Year,x\n1951,1.5\n1952,2", pd.Period("1951")),
        ("Date,Time,x\n3/15/21,1:30 PM,2\n3/15/21,12:30 AM,1.5", pd.Timestamp("2021-03-15 00:30")),
        ("Date,Time,x\n20210315,93000,1.5\n20210315,100000,2", pd.Timestamp("2021-03-15 09:30")),
        (
            "Date,x\n2021-11-07 01:00-04:00,1.5\n2021-11-07 01:00-05:00,2\n2021-11-07 02:00-05:00,",
            pd.Timestamp("2021-11-07 05:00"),
        ),
        ("x\n1,5\n2,0", 0),
        ("t,x\n1,1.5\n2,2", 0),
    ],
)
def test_kinds_of_index(write, text, first):
    series = read_series(write(text))
    assert series.index[0] == first
    assert series.tolist() == [1.5, 2]


def test_positions_as_header_are_not_data(write):
    assert read_series(write("0,1\n0.5,1.5\n0.25,2\n"), 1).tolist() == [1.5, 2]


def test_decorated_and_missing_numbers(write):
    cells = ["($1,200.5)", "\u22121.5%", "+2", "1.5K", "1,23,456.5", "-999", "-99.99", "null", "."]
    series = read_series(write("x\n" + "\n".join(f'"{cell}"' for cell in cells)))
    assert series.tolist() == [-1200.5, -1.5, 2, 1500, 123456.5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no rows of numbers"),
        ("Date,Close\n", "no rows of numbers"),
        ("Date,A,B\n" + rows("{d:%F},1,{p}"), "column=: A, B"),
        ("Date,Close,Close\n" + rows("{d:%F},1,{p}"), "position with column=: 1, 2"),
        ("Date,Close,Volume\n" + rows("{d:%F},,5"), "'Close' has no values"),
        ("Date,Close\n2021-03-11,oops\n" + ISO, "line 2: 'oops'"),
        ("Date,Close\n" + ISO + "2021-03-17,inf\n", "line 5: 'inf'"),
        ("Date,Close\n" + ISO + '2021-03-17,"12,5"\n', "line 5: '12,5'"),
        ("Date,Close\nyesterday,1.5\n" + ISO, "line 2: cannot read 'yesterday'"),
        ("Date,Close\n" + ISO + "2021-02-30,1.5\n", "line 5: cannot read '2021-02-30'"),
        ("Date,Close\n" + ISO + ",1.5\n", "line 5: cannot read ''"),
        ("Date,Close\n" + ISO + "oops,bad\n" + ISO, "line 5: cannot read 'oops'"),
        ("Date,Close\n" + ISO + "03/04/2021,1.5\n", "line 5: cannot read '03/04/2021'"),
        ("Date,Close\nMonday,1.5\nTuesday,2.5\n", "line 2: cannot read 'Monday'"),
        ("2021-03-1x,1.5\n" + ISO, "line 1: cannot read"),
        ("Date,Close\n" + ISO + "2021-03-15,7\n", "repeat.*2021-03-15.*lines 3, 5"),
        ("Date,Close\n" + rows("{d:%F},{p}", ".", ","), "line 2 has 3 cells, not 2"),
        ("Date Open Close\n" + rows("{d:%F} 1 {p}") + "2021-03-17 2\n", "line 5 has 2 cells"),
        ('Date,Close,Note\n2021-03-11,1,"a\n' + rows("{d:%F},{p},b"), "line 2: a quotation"),
        ("Date,Close\n21/03/15,1\n21/03/16,2\n", "year first"),
        ("Date,Close\n" + ISO + "\noops,bad\n" + ISO, "line 6: cannot read 'oops'"),
        ("x\n0.1\noops\n0.2\n", "line 3: 'oops'"),
        ("x\n0.1\n0.2\noops\n", "line 4: 'oops'"),
    ],
)
def test_refusals_name_the_cause_in_one_line(write, text, message):
    with pytest.raises(ValueError, match=f"data.csv: .*{message}") as refusal:
        read_series(write(text))
    assert "\n" not in str(refusal.value)


def test_ambiguous_dates_need_dayfirst(write):
    path = write("Date,Close\n01/02/2024,1\n01/03/2024,2\n")
    with pytest.raises(ValueError, match="dayfirst=True"):
        read_series(path)
    assert read_series(path, dayfirst=True).index[0] == pd.Timestamp("2024-02-01")
    assert read_series(path, dayfirst=False).index[0] == pd.Timestamp("2024-01-02")


def test_ambiguous_numbers_need_decimal_or_another_column(write):
    path = write("Date;Close\n2024-01-02;1.234\n2024-01-03;1.250\n")
    with pytest.raises(ValueError, match=r"line 2: '1.234'.*decimal="):
        read_series(path)
    assert read_series(path, decimal=".").tolist() == [1.234, 1.25]
    assert read_series(path, decimal=",").tolist() == [1234, 1250]
    assert read_series(write("Date;Open;Close\n2024-01-02;1,5;1.234\n")).tolist() == [1234]
    assert read_series(write("Date,Close\n2024-01-02,1.234\n")).tolist() == [1.234]


def test_choice_of_column(caplog):
    path = INPUTS / "yahoo_old.csv"
    with caplog.at_level(logging.INFO, "pymc_afts"):
        read_series(path)
    assert "'Adj Close'" in caplog.text
    assert read_series(path, "open").name == read_series(path, 1).name == "Open"
    with pytest.raises(ValueError, match="no column of values 'Bid'; the columns are Open, High"):
        read_series(path, "Bid")


def save(frame, path):
    {".csv": frame.to_csv, ".xlsx": frame.to_excel, ".parquet": frame.to_parquet}[path.suffix](path)
    return path


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
@pytest.mark.parametrize("shape", ["fields above", "tickers above", "joined", "long"])
def test_several_tickers(tmp_path, shape, suffix):
    closes = pd.DataFrame({"AAA": PRICES, "NA": [np.nan, 1.234, 2.345]}, DAYS.rename("Date"))
    frame = pd.concat({"Close": closes, "Open": 2 * closes}, axis=1, names=["Price", "Ticker"])
    frame = {
        "fields above": frame,
        "tickers above": frame.swaplevel(axis=1).sort_index(axis=1),
        "joined": frame.set_axis([f"{ticker}_{field}" for field, ticker in frame], axis=1),
        "long": frame.stack().reset_index("Ticker"),
    }[shape]
    path = save(frame, tmp_path / f"data{suffix}")
    pd.testing.assert_frame_equal(read_table(path), closes, check_names=False)
    pd.testing.assert_frame_equal(read_table(path, field="open"), 2 * closes, check_names=False)
    assert_prices(read_series(path, "AAA"))
    assert read_series(path, "AAA").name == "AAA"
    with pytest.raises(ValueError, match="the tickers are AAA, "):
        read_series(path)


def test_tickers_that_read_like_dates_or_fields(write):
    table = read_table(write(",DIA,MO,DD,LOW,KEY\n" + rows("{d:%F},{p},{p},{p},{p},{p}")))
    assert table.columns.tolist() == ["DIA", "MO", "DD", "LOW", "KEY"]
    assert_prices(table["DIA"])


def test_tables_side_by_side_keep_their_own_dates(write):
    table = read_table(
        write(
            "AAA,,,BBB,\nDate,PX_LAST,,Date,PX_LAST\n"
            "2021-03-12,1.5,,2021-03-15,7.5\n2021-03-15,2.5,,,\n"
        )
    )
    assert table.loc["2021-03-15"].to_dict() == {"AAA": 2.5, "BBB": 7.5}
    assert table["BBB"].count() == 1


def test_sheets(tmp_path):
    path, prices = tmp_path / "book.xlsx", pd.Series(PRICES, DAYS, name="Close")
    with pd.ExcelWriter(path) as book:
        pd.Series(["Notes"]).to_excel(book, sheet_name="Notes", index=False, header=False)
        prices.to_excel(book, sheet_name="A", startrow=2, startcol=1)
    assert_prices(read_series(path))
    with pd.ExcelWriter(path, mode="a") as book:
        (2 * prices).to_excel(book, sheet_name="B")
    with pytest.raises(ValueError, match="sheet=: A, B"):
        read_series(path)
    assert_prices(read_series(path, sheet="A"))
    assert_prices(read_series(path, sheet=2) / 2)


def test_workbook_errors_are_refused_unless_they_mean_missing(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    for row in [("Date", "Close"), *zip(DAYS, PRICES, strict=True), ("2021-03-17", "#N/A")]:
        book.active.append(row)
    book.save(path)
    assert_prices(read_series(path))
    book.active["B5"] = "#DIV/0!"
    book.save(path)
    with pytest.raises(ValueError, match="line 5: '#DIV/0!'"):
        read_series(path)


def test_parquet_keeps_local_dates_and_periods(tmp_path):
    path = tmp_path / "data.parquet"
    assert_prices(read_series(save(pd.DataFrame({"x": PRICES}, DAYS.tz_localize("Japan")), path)))
    quarters = pd.period_range("1951Q2", periods=3, freq="Q")
    assert read_series(save(pd.DataFrame({"x": PRICES}, quarters), path)).index.equals(quarters)


@pytest.mark.parametrize("start", [b"PK\x03\x04", b"PAR1", b"\xd0\xcf\x11\xe0", b"\x89PNG"])
def test_damaged_files(tmp_path, start):
    path = tmp_path / "data"
    path.write_bytes(start + np.random.default_rng(1).bytes(2000))
    with pytest.raises(ValueError, match=r"cannot be read|not a text|no rows"):
        read_table(path)


def test_missing_and_oversized_files(tmp_path):
    path = tmp_path / "data.csv"
    with pytest.raises(FileNotFoundError, match=r"data.csv"):
        read_series(path)
    with path.open("wb") as file:
        file.truncate(2 * files.MAX_BYTES)
    with pytest.raises(ValueError, match="limit of 100 MB"):
        read_series(path)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    cents=st.lists(st.integers(-9000, 10**9), min_size=25, max_size=30),
    start=st.dates(pd.Timestamp("1950").date(), pd.Timestamp("2024").date()),
    spelling=st.sampled_from(["%F", "%Y%m%d", "%d.%m.%Y", "%m/%d/%Y", "%d-%b-%Y", "%b %d, %Y"]),
    separator=st.sampled_from(",;\t|"),
    marks=st.sampled_from([(".", ""), (".", ","), (",", ""), (",", "."), (",", " ")]),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    title=st.sampled_from(["", "Prices, 2024\n\n"]),
    step=st.sampled_from([1, -1]),
)
def test_any_spelling_reads_back(
    tmp_path_factory, cents, start, spelling, separator, marks, line_end, title, step
):
    days, prices = pd.bdate_range(start, periods=len(cents)), np.array(cents) / 100
    respell = str.maketrans(dict(zip(".,", marks, strict=True)))
    cells = pd.Series([f"{price:,.2f}".translate(respell) for price in prices], name="Close")
    text = cells.set_axis(days.strftime(spelling))[::step].to_csv(sep=separator, index_label="Date")
    path = tmp_path_factory.mktemp("spelling") / "data.csv"
    path.write_text(title + text, newline=line_end)
    series = read_series(path)
    assert series.index.tolist() == days.tolist()
    assert series.tolist() == prices.tolist()
