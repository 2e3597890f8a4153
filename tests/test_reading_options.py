"""The readers' options, and files that must not lose their dates, rows or names."""

import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from pymc_afts.cli import commands
from pymc_afts.cli.job import Job
from pymc_afts.reading import read_series, read_table

pytestmark = pytest.mark.filterwarnings("error")

FAULTS = Path(__file__).parent / "inputs" / "faults"
EXPECTED = json.loads((FAULTS / "expected.json").read_text(encoding="utf-8"))
STACKED = FAULTS / "stacked_header_year_dot_month.csv"
DAYS = pd.bdate_range("2021-03-01", periods=30)
MONTHS = pd.period_range("1951-01", periods=30, freq="M")
VALUES = [100.5 + 3 * n for n in range(30)]


def newest_first(spelling, dates=DAYS, row='"{d}",{v}'):
    pairs = list(zip(dates, VALUES, strict=True))[::-1]
    return "".join(row.format(d=date.strftime(spelling), v=value) + "\n" for date, value in pairs)


def assert_values(series, dates=DAYS):
    assert series.index.tolist() == dates.tolist()
    assert series.tolist() == VALUES


@pytest.mark.parametrize("name", EXPECTED)
def test_sample_files(name):
    expected = EXPECTED[name]
    series = read_series(FAULTS / name, **expected["arguments"])
    assert len(series) == expected["n_obs"]
    assert series.iloc[[0, -1]].tolist() == [expected["first_value"], expected["last_value"]]
    ends = series.index[[0, -1]].astype(str).tolist()
    assert ends == [expected["first_date"], expected["last_date"]]


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("gbk_headers.csv", {"column": "收盘价"}, "encoding="),
        ("gbk_headers.csv", {"encoding": "utf-8"}, "cannot be read as utf-8; check encoding="),
        ("gbk_headers.csv", {"encoding": "klingon"}, "check encoding="),
        ("csmar_long.csv", {}, "ticker_column="),
        ("csmar_long.csv", {"column": "Clsprc"}, "ticker_column="),
        ("csmar_long.csv", {"column": "699901"}, "ticker_column="),
        ("csmar_long.csv", {"column": "699901", "field": "Clsprc"}, "ticker_column="),
        ("csmar_long.csv", {"ticker_column": "Code"}, "no column 'Code' for ticker_column="),
        ("csmar_long.csv", {"ticker_column": 0, "date_column": False}, "needs dates"),
        ("ellipsis_missing.xlsx", {"encoding": "gbk"}, "only to text"),
        (STACKED.name, {}, "column=: P, D, CPI, MULT"),
        (STACKED.name, {"header": 6}, "line 7 holds data"),
        (STACKED.name, {"header": 99}, "header=99"),
        (STACKED.name, {"header": -1}, "from 0"),
        (STACKED.name, {"date_format": "%Y-%m"}, "line 7: cannot read '1990.01'.*date_format="),
        (STACKED.name, {"date_format": "%d.%m"}, "needs a year"),
        (STACKED.name, {"date_format": "%Y.%m", "dayfirst": True}, "only one"),
    ],
)
def test_refusals_name_the_option(name, arguments, message):
    with pytest.raises(ValueError, match=message):
        read_series(FAULTS / name, **arguments)


@pytest.mark.parametrize("row", ['"{d}",{v}', '{v},"{d}"'])
@pytest.mark.parametrize(
    ("spelling", "dates"),
    [
        *[(spelling, DAYS) for spelling in ["%Y. %m. %d.", "%Y년 %m월 %d일", "%Y %m %d", "%Y%m%d"]],
        *[(spelling, DAYS) for spelling in ["%y%m%d", "%d%m%y", "%d%m%Y", "%Y%j", "%d|%m|%Y"]],
        *[(spelling, DAYS) for spelling in ["%y-%b-%d", "%y/%m/%d", "%G-W%V-%u", "%Y%m%d09"]],
        *[(spelling, MONTHS) for spelling in ["%Y.%m", "%m.%Y", "%Y %m", "%y%m", "%b'%y"]],
        ("%Y年第%q季", pd.period_range("1951Q1", periods=30, freq="Q")),
        ("FY%Y", pd.period_range("1951", periods=30, freq="Y")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_dates_under_any_name_are_read_or_refused(write, spelling, dates, row):
    path = write(row.format(d="기준", v="값") + "\n" + newest_first(spelling, dates, row))
    assert_values(read_series(path, date_format=spelling), dates)
    assert_values(read_series(path, date_column="기준", date_format=spelling), dates)
    try:
        outcome = read_series(path, "값")
    except ValueError as refusal:
        outcome = str(refusal)
    if isinstance(outcome, str):
        assert "date_format=" in outcome
    else:
        assert_values(outcome, dates)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Date,x\n" + newest_first("%b %d"), "no year"),
        ("x\n20210301\n20210302\n", "no column of numbers"),
        ("Country,2019,2020,2021\nA,1.5,2.5,3.5\nB,1,2,3\n", "dates run across"),
        ("Name,2021-03-01,2021-03-02,2021-03-03\nA,1.5,2.5,3.5\nB,1,2,3\n", "dates run across"),
        ("Ticker,x\nA,1.5\nA,2.5\nB,7.5\n", "several tickers and no dates"),
        ("2021-04-09,187.5\n\nDate,Close\n" + newest_first("%F"), "header=2"),
        ("x\n#DIV/0!\n1.5\n2.5\n", "line 2: '#DIV/0!'"),
        ("x\n\uff11\uff0e\uff15\n1.5\n2.5\n", "line 2: .* is not a number"),
    ],
)
def test_layouts_that_would_lose_data_are_refused(write, text, message):
    with pytest.raises(ValueError, match=message):
        read_table(write(text))


@pytest.mark.parametrize("level", [0.05, 1.2015, 20.05, 2005.05, 110_500])
def test_prices_are_not_dates(write, level):
    walks = level * np.exp(np.random.default_rng(1).normal(0, 0.002, (200, 2)).cumsum(axis=0))
    for decimals in (2, 4):
        frame = pd.DataFrame(walks, columns=["a", "b"]).round(decimals)
        pd.testing.assert_frame_equal(read_table(write(frame.to_csv(index=False))), frame)


def test_labels_are_not_dates(write):
    counted = "".join(f"obs{n},{value}\n" for n, value in enumerate(VALUES, start=1))
    assert read_series(write("id,x\n" + counted)).tolist() == VALUES
    coded = write("id,x\nA-17,1.5\nB-12,2.5\n")
    with pytest.raises(ValueError, match="date_column=False"):
        read_series(coded)
    assert read_series(coded, date_column=False).tolist() == [1.5, 2.5]


def test_date_column_chooses_among_dates_and_joins_parts(write):
    path = write("Date,Settled,x\n2021-03-01,2021-03-03,1.5\n")
    assert read_series(path, date_column="settled").index[0] == pd.Timestamp("2021-03-03")
    parts = write("年,月,値\n" + newest_first("%Y,%m", MONTHS, "{d},{v}"))
    assert_values(read_series(parts, date_column=["年", 1]), MONTHS)


@pytest.mark.parametrize(
    ("cells", "date_format"),
    [
        ("{}~03~21,09:30", "%d~%m~%y"),
        ("{}~03~21 09:30,", "%d~%m~%y"),
        ("{}~03~21 9h30+0900,", "%d~%m~%y %Hh%M%z"),
    ],
)
def test_date_format_keeps_the_local_time(write, cells, date_format):
    lines = [cells.format(15) + ",1.5", cells.format(15).replace("30", "35") + ",2.5"]
    series = read_series(write("\n".join(["Date,Time,x", *lines])), date_format=date_format)
    assert series.index.astype(str).tolist() == ["2021-03-15 09:30:00", "2021-03-15 09:35:00"]


@pytest.mark.parametrize(
    ("encoding", "name"),
    [("gbk", "价格"), ("cp949", "종가"), ("shift_jis", "終値"), ("cp1251", "Цена")],
)
def test_encodings(write, encoding, name):
    path = write(f"Date,{name}\n" + newest_first("%F"), encoding)
    assert_values(read_series(path, name, encoding=encoding))
    with pytest.raises(ValueError, match="encoding="):
        read_series(path, name)
    with pytest.warns(UserWarning, match="encoding="):
        read_table(path)


@pytest.mark.parametrize("corner", ["Date", "기간", ""])
@pytest.mark.parametrize("stray", [",,,,Price", ",Price,,,", ",,Close,,"])
def test_a_stray_word_in_a_stacked_header_names_no_column(write, corner, stray):
    table = read_table(
        write(STACKED.read_text().replace(",,,,Price", stray).replace("Date", corner))
    )
    assert table.columns.tolist() == ["P", "D", "CPI", "MULT"]
    assert table.loc["1990-01", "P"] == 47.76
    assert table["MULT"].isna().sum() == 6


def test_header_picks_a_row_a_later_table_or_two_rows(write):
    assert read_table(STACKED, header=4).columns[0] == "Index"
    second = write("Date,A\n" + newest_first("%F") + "\nDate,B\n" + newest_first("%Y%m", MONTHS))
    assert_values(read_table(second, header=32)["B"], MONTHS)
    two = write("Prices,in,dollars\n,Close,Close\nDate,A,B\n" + newest_first("%F", row="{d},1,{v}"))
    assert_values(read_series(two, "B", field="Close", header=[1, 2]))


def test_workbook_with_merged_titles_and_months_as_numbers(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    months = [float(month.strftime("%Y.%m")) for month in MONTHS]  # October is 1951.1
    for row in [["Title"], [], ["When", "P"], *zip(months, VALUES, strict=True)]:
        sheet.append(row)
    sheet.merge_cells("A1:B1")
    book.save(path)
    assert_values(read_series(path), MONTHS)
    assert_values(read_table(path, header=2, date_column=0, date_format="%Y.%m")["P"], MONTHS)


def test_long_table_of_numeric_codes_under_three_header_rows(write):
    header = "Stkcd,Trddt,Clsprc\n证券代码,交易日期,日收盘价\n没有单位,没有单位,元/股\n"
    rows = [newest_first("%Y%m%d", row=code + ",{d},{v}") for code in ("000001", "200011")]
    path = write(header + "".join(rows))
    assert read_table(path, ticker_column="Stkcd").columns.tolist() == ["000001", "200011"]
    assert_values(read_series(path, "000001", field="Clsprc", ticker_column="Stkcd"))
    assert_values(read_series(path, 200011, ticker_column=0, date_column="Trddt"))


@pytest.mark.parametrize("mark", ["…", "...", ":", "\u2212", "\uff0d", "*", "n.a."])
def test_missing_marks(write, mark):
    table = read_table(write(f"Date,A,B\n2021-03-01,{mark},1\n2021-03-02,2.5,{mark}\n"))
    np.testing.assert_array_equal(table, [[np.nan, 1], [2.5, np.nan]])


def test_ellipsis_in_a_table():
    table = read_table(FAULTS / "ellipsis_missing.xlsx")
    assert table.count().to_dict() == {"ORE": 25, "GRAIN": 30}


def test_a_column_that_is_mostly_an_unknown_mark_is_not_passed_over(write):
    cells = ["closed"] * 27 + ["-9999.00", "1.5", "2.5"]
    rows = "".join(f"{day:%F},{cell},7\n" for day, cell in zip(DAYS, cells, strict=True))
    path = write("Date,A,B\n" + rows)
    with pytest.raises(ValueError, match=r"line 2: 'closed'.*na_values="):
        read_table(path)
    assert read_series(path, "A", na_values=["closed", -9999]).tolist() == [1.5, 2.5]


def test_a_column_with_an_unknown_unit_is_named(write):
    path = write("Date,Volume,B\n" + newest_first("%F", row="{d},{v} Mio,{v}"))
    for read in (read_table, read_series):
        with pytest.warns(UserWarning, match="'Volume' is left out"):
            read(path)
    assert_values(read_series(path, "B"))


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
@pytest.mark.parametrize("names", [["a"], ["a", "b"]])
def test_blanks_in_a_file_with_no_dates_keep_their_rows(tmp_path, suffix, names):
    frame = pd.DataFrame(
        {"a": [np.nan, 1.5, np.nan, np.nan, 2.5, 3.5], "b": [7, 8, np.nan, 9, 9, 9]}
    )
    frame, path = frame[names], tmp_path / f"data{suffix}"
    save = {".csv": frame.to_csv, ".xlsx": frame.to_excel, ".parquet": frame.to_parquet}[suffix]
    save(path, index=False)
    pd.testing.assert_series_equal(read_series(path, "a"), frame["a"][1:])
    pd.testing.assert_frame_equal(read_table(path), frame.loc[frame.first_valid_index() :])


def test_an_empty_line_is_a_blank_only_in_one_column(write):
    np.testing.assert_array_equal(read_series(write("x\n1.5\n\n2.5\n3\n")), [1.5, np.nan, 2.5, 3])
    assert read_series(write("x\n1.5\n\n2.5\n\n3\n")).tolist() == [1.5, 2.5, 3]
    assert read_series(write("x,y\n1.5,7\n\n2.5,9\n3,8\n"), "x").tolist() == [1.5, 2.5, 3]


def test_command_line_flags(write):
    rows = [newest_first("%y~%j", row=code + ",{d},{v},무") for code in ("005930", "000660")]
    path = write("제목\n코드,기준,값,비고\n005930,21|001,휴장,무\n" + "".join(rows), "cp949")
    flags = "--encoding cp949 --header 1 --date-column 기준 --date-format %y~%j --ticker-column 0"
    flags += " --na-values 휴장 --column 005930 --holds returns"
    parsed = commands.fit.make_context("fit", [str(path), *flags.split()]).params
    assert_values(Job(path, parsed).y)


def test_command_line_refusals_name_flags(write, capsys):
    path = write("id,x\nA-17,1.5\nB-12,2.5\n")
    with pytest.raises(SystemExit):
        commands.main(["fit", str(path)])
    assert "--date-column 0 and --date-format, or set --date-column none" in capsys.readouterr().err
    parsed = commands.fit.make_context("fit", [str(path), "--date-column", "none"]).params
    assert parsed["date_column"] is False
