"""A text table gives the same columns in every dialect, or an error that names the cause."""

import pytest
from numpy.testing import assert_allclose

from salib_kernel.errors import InputError
from tests.io.helpers import MIXED_CSV, MIXED_TABLE, X, assert_is_mixed_table, read_content

HEADER, BODY = MIXED_CSV.split("\n", 1)


def format_loads(format_number, swapped_characters=""):
    """Return `MIXED_TABLE` with its loads formatted as text, and two characters exchanged."""
    translation = str.maketrans(swapped_characters, swapped_characters[::-1])
    return MIXED_TABLE.assign(load=MIXED_TABLE.load.map(format_number).str.translate(translation))


CSV_VARIANTS = {
    "plain": MIXED_CSV,
    "semicolons and decimal commas": MIXED_TABLE.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": MIXED_TABLE.to_csv(index=False, decimal=","),
    "tabs": MIXED_TABLE.to_csv(index=False, sep="\t"),
    "bars": MIXED_TABLE.to_csv(index=False, sep="|"),
    "aligned spaces": MIXED_TABLE.to_csv(index=False, sep=" ").replace("\n", "  \n   "),
    "commented header": "# a study\n# " + MIXED_TABLE.to_csv(index=False, sep=" "),
    "byte-order mark": MIXED_CSV.encode("utf-8-sig"),
    "utf-16": MIXED_CSV.encode("utf-16"),
    "windows": MIXED_CSV.replace("\n", "\r\n").encode("cp1252"),
    "old mac": MIXED_CSV.replace("\n", "\r"),
    "decomposed accents": MIXED_CSV.replace("é", "e\u0301").replace("è", "e\u0300"),
    "blank rows": MIXED_CSV.replace("\n", "\n\n  \n,,,\n", 3) + ",,,\n\n",
    "title": "Bridge study, second batch\n\n" + MIXED_CSV,
    "title padded by a spreadsheet": "Bridge study,,,\nRows:,60,,\n,,,\n" + MIXED_CSV,
    "long preamble": "# setting = 1\n" * 400 + MIXED_CSV,
    "names above the names": "inputs,,,outputs\n" + MIXED_CSV,
    "units": f"{HEADER}\nkN,-,,EUR\n{BODY}",
    "wrapped name": MIXED_CSV.replace("load", '"load\n"'),
    "padding": MIXED_CSV.replace(",", " , "),
    "closing separators": MIXED_CSV.replace("\n", ",\n"),
    "closing separators below the header": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "row labels": MIXED_TABLE.to_csv(),
    "totals": MIXED_CSV + "Total,240,,31.2\n",
    "statistics": MIXED_CSV + "P95,6,,0.9\nMean,4,,0.5\nStd. Dev.,1.4,,0.3\nSkew,0.1,,0\n",
    "statistics beside words": MIXED_CSV + "\n12,4,Average,0.5\n2990,6,Maximum,0.99\n",
    "units with a 1": f"{HEADER}\nkN,1,,EUR\n{BODY}",
    "units in brackets": f"{HEADER}\n[kN],[1],[-],[1]\n{BODY}",
    "row names from R": HEADER + "\n" + MIXED_TABLE.to_csv(header=False),
    "quoted row names from R": MIXED_TABLE.set_axis(
        [str(index) for index in range(60, 0, -1)]
    ).to_csv(sep=" ", index_label=False, quoting=2),
    "arrays of one number": format_loads("[{}]".format).to_csv(index=False),
    "NumPy scalars": format_loads("np.float64({})".format).to_csv(index=False),
    "tuples of one number": format_loads("({},)".format).to_csv(index=False),
    "a level padded with NUL": MIXED_CSV.replace("oak", "oak\0", 1),
    "footer": MIXED_CSV + "(60 rows)\n",
    "thousands commas": format_loads("{:,.2f}".format).to_csv(index=False),
    "thousands points": format_loads("{:,.2f}".format, ",.").to_csv(
        index=False, sep=";", decimal=","
    ),
    "fortran": format_loads("{:.6e}".format, "eD").to_csv(index=False),
    "typographic minus": MIXED_CSV.replace("-", "\N{MINUS SIGN}"),
    "brackets": format_loads(lambda x: f"({-x})" if x < 0 else str(x)).to_csv(index=False),
    "units in cells": format_loads("{} kN".format).to_csv(index=False),
    "one level in capitals": MIXED_CSV.replace("oak", "OAK", 1),
}


@pytest.mark.parametrize("content", CSV_VARIANTS.values(), ids=CSV_VARIANTS)
def test_read_table_gives_same_columns_for_every_csv_variant(content):
    assert_is_mixed_table(read_content(content))


def test_read_table_keeps_first_row_without_header():
    table = read_content(BODY)

    assert table.names == ["x1", "x2", "x3", "x4"]
    assert_allclose(table.parse_inputs(["x1"]).x1, MIXED_TABLE.load)


@pytest.mark.parametrize("first_line", ["1,2,3", "0,1,2"])
def test_read_table_skips_column_numbers_above_header(first_line):
    table = read_content(f"{first_line}\n{X.to_csv(index=False)}")

    assert table.names == ["a", "b", "c"]
    assert_allclose(table.parse_inputs(table.names), X)
    assert "row 1" in table.notes[0]


def test_read_table_accepts_years_in_header():
    table = read_content("rate,2020,2021,2022\n" + "0.5,1,2,3\n" * 5)

    assert table.names == ["rate", "2020", "2021", "2022"]
    assert len(table.cells) == 5


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (MIXED_CSV.replace("load,bolts", "loadbolts"), "3 names.* 4 values"),
        (MIXED_CSV.replace("load,bolts", "load,kN,bolts"), "5 names.* 4 values"),
        (MIXED_CSV.replace("bolts", "load"), "the name 'load' 2 times"),
        (MIXED_CSV + "12.5,3\n", "Row 62 has 2 values.* have 4"),
        (MIXED_TABLE[["load", "cost"]].to_csv(index=False).replace(".", ","), "2 names.* 4 values"),
        (MIXED_CSV.replace(",oak", ',"oak', 1), "quotation mark"),
        (
            "x,y,remark\n" + "1.5,2,fine\n" * 400 + '1.5,2,"odd\n' + "1.5,2,fine\n" * 9,
            "Row 402 has an unterminated",
        ),
        (MIXED_CSV + MIXED_CSV, "contains 'load' in row 62"),
        (HEADER, "no rows"),
        ("", "empty"),
        ("\n\n", "empty"),
        ('x,y\n"1,234",1\n"2,500",2\n', r"1234 or 1\.234.*--decimal"),
        ("x;y\n1.234;1\n2.500;2\n", r"1\.234 or 1234.*--decimal"),
        ("x;y\n" + "".join(f"1,{index};{index}.5\n" for index in range(9)), "decimal mark"),
        ("x,y\n01/02/2024,1.5\n03/04/2024,2.5\n", "day or the month"),
        (
            "x,y\n" + "".join(f"{index} {'kg' if index % 2 else 'g'},1.5\n" for index in range(60)),
            "units",
        ),
        (MIXED_CSV.encode("utf-16-le"), "--encoding"),
    ],
)
def test_read_table_rejects_ambiguous_or_malformed_text(content, message):
    def parse_all_columns():
        table = read_content(content)
        table.parse_inputs(table.names)

    with pytest.raises(InputError, match=message):
        parse_all_columns()


@pytest.mark.slow
def test_read_table_prefers_utf8_and_notes_other_encodings():
    assert read_content(MIXED_CSV.replace("load", "\x1b[2J温度")).names[0] == "\x1b[2J温度"
    assert "--encoding" in read_content(MIXED_CSV.encode("cp1252")).notes[0]


@pytest.mark.slow
def test_read_options_override_inference():
    assert list(read_content("x;y\n1.234;1\n", decimal=",").parse_inputs(["x"]).x) == [1234]
    assert read_content("вес,y\n1,2\n".encode("cp1251"), encoding="cp1251").names == ["вес", "y"]
    assert read_content("1,2\n3,4\n", header_row=1).names == ["1", "2"]
    assert len(read_content(MIXED_CSV.replace("load,", "", 1), header_row=0).cells) == len(
        MIXED_TABLE
    )
    assert_is_mixed_table(read_content(MIXED_CSV.replace(",", "~"), delimiter="~"))


@pytest.mark.parametrize(
    "row", ["0,0,0", "1990,1991,1992", "0.0,0.0,0.0", "0.5,0.5,0.5", "0,0,0\n1,1,1"]
)
def test_read_table_rejects_a_second_header_row_of_numbers(row):
    content = f"a,b,c\n{row}\n" + X.assign(c=X.c + 10).to_csv(index=False, header=False)

    with pytest.raises(InputError, match=r"Row 2 .* second header row"):
        read_content(content)
    assert len(read_content(content, header_row=1).cells) == 30 + len(row.splitlines())


def test_read_table_keeps_a_first_run_at_the_origin():
    content = "a,b,c\n0,0,0\n" + X.to_csv(index=False, header=False)

    assert len(read_content(content).cells) == 31


def test_read_table_does_not_take_an_empty_last_column_for_decimal_commas():
    table = read_content("run,cost\n" + "".join(f"{run},\n" for run in range(30)))

    assert table.names == ["run", "cost"]
