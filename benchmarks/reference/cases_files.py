"""File formats, layouts and parameter files, read through `salib-kernel analyze`."""

import datetime
import gzip
import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.io
import xarray as xr
from interface_support import analyze_file, make_runs, write_text

ROW_COUNT = 30


def make_table():
    """Return a table with the inputs `a` and `b` and the output `y`."""
    X, y = make_runs(ROW_COUNT, "ab")
    return X.assign(y=y).round(4)


def format_table(table=None, **options):
    """Return `table` as delimited text."""
    return (make_table() if table is None else table).to_csv(**{"index": False, **options})


def analyze_texts(texts, flags="-o y"):
    """Analyze each text, with `flags` or with the flags that are paired with it."""
    outcomes = {}
    for name, entry in texts.items():
        text, entry_flags = entry if isinstance(entry, tuple) else (entry, flags)
        write_text(f"{name}.csv", text)
        outcomes[name] = analyze_file(f"{name}.csv {entry_flags}")
    return outcomes


def analyze_each(*arguments):
    """Analyze existing files once with each of `arguments`."""
    return {entry: analyze_file(entry) for entry in arguments}


def repeat_cells(*cells):
    """Return a column that cycles through `cells`."""
    return [cells[index % len(cells)] for index in range(ROW_COUNT)]


def run_delimiters():
    table = make_table()
    plain = format_table()
    body = format_table(header=False, sep=" ")
    aligned = "".join(f"{a:<8} {b:<8} {y}\n" for a, b, y in table.to_numpy())
    return analyze_texts(
        {
            "tabs": format_table(sep="\t"),
            "semicolons": format_table(sep=";", decimal=","),
            "colons": (format_table(sep=":"), "-o y --delimiter :"),
            "decimal_flag": (format_table(sep="|", decimal=","), "-o y --decimal comma"),
            "quoted_spaces": (f'"a x" "b" y\n{body}', "-o y --delimiter space"),
            "spaced_units": f"a (m) b [s] y\n{body}",
            "aligned": f"load one span two y\n{aligned}",
            "carriage_returns": plain.replace("\n", "\r") + "\x1a",
            "trailing_commas": plain.replace("\n", ",\n"),
            "multiline_cell": format_table(table.assign(c=repeat_cells("p\nq", "r"))),
            "ragged": plain.replace("\n", "\n1,2\n", 5),
            "open_quote": plain.replace("\n0.6", '\n"0.6', 1),
            "paired_quotes": f'{plain}1,2,"3\n4,5,6\n7,8,9"\n',
            "comment_quote": f'{plain}# x,"y\n1,2,3\n4,5,6\n',
        }
    )


def run_layouts():
    table = make_table()
    plain = format_table()
    body = format_table(header=False)
    spaced = format_table(header=False, sep=" ")
    statistics = table.agg(["mean", "std"])
    names = [f"case{index}" for index in range(ROW_COUNT)]
    return analyze_texts(
        {
            "preamble": f"Model runs\nversion,2\n\n{plain}End of file\n",
            "numeric_preamble": f"1,2,3\np,q,r\n{plain}",
            "units_row": f"a,b,y\nkg,1,[m]\n{body}",
            "header_row": (f"p,q,r\n{plain}", "-o y --header-row 2"),
            "no_header": (body, "-o x3"),
            "header_disabled": (body, "-o x3 --header-row 0"),
            "numbered_header": (f"0,1,2\n{body}", "-o 2"),
            "axis_header": (f"10,20,30\n{body}", "-o 30"),
            "index_column": format_table(index=True),
            "missing_corner": "a,b,y\n" + format_table(index=True, header=False),
            "sparse_first_row": (f"a,b,y\n0.5,,\n{body}", "-o y --nan-policy omit"),
            "comment_header": f"# made by: model\n# a b y\n{spaced}",
            "comment_not_names": (f"# three random columns\n{spaced}", "-o x3"),
            "comment_corner": "#,a,b,y\n" + format_table(index=True, header=False),
            "count_header": f"# of bolts,b,y\n{body}",
            "comment_rows": f"{plain}#0.1,0.2,0.3\n# note\n0.5,0.5,2 # a remark\n% end 1\n",
            "marked_levels": format_table(table.assign(c=repeat_cells("#a", "#b"))[list("caby")]),
            "named_footer": f"{plain}Summary,,\nMean,1,2\n",
            "labelled_footer": format_table(
                pd.concat([table.set_axis(names), statistics]), index=True
            ),
            "unnamed_footer": format_table(pd.concat([table, statistics])),
            "repeated_statistic": format_table(table.assign(c=repeat_cells("min", "max"))),
            "empty_column": format_table(table.assign(c="")),
            "empty": "",
            "blank": "\n\n",
            "header_only": "a,b,y\n",
            "short_header": f"a,y\n{body}",
            "repeated_names": f"a,a,y\n{body}",
            "header_row_too_large": (plain, "-o y --header-row 99"),
            "no_header_unknown_name": body,
            "one_column": format_table(table[["y"]]),
            "one_column_unknown_name": format_table(table[["a"]]),
            "many_columns": format_table(pd.DataFrame(np.eye(30) / 2).add_prefix("v")),
            "spreadsheet_output": "[run number],1,2\n[step],3,4\n",
        }
    )


def run_cell_values():
    table = make_table()
    numbers = table["a"].to_numpy()[::-1]
    dates = pd.date_range("2024-01-01", periods=ROW_COUNT, freq="3D")
    columns = {
        "units": [f"{value} kg" for value in numbers],
        "currency": [f"${1e4 * value:,.2f}" for value in numbers],
        "negatives": repeat_cells("(1.5)", "2.5-", "\u22123", "1.0D+1", "[4.5]"),
        "iso_dates": dates.strftime("%Y-%m-%d"),
        "day_first_dates": dates.strftime("%d/%m/%Y"),
        "durations": repeat_cells("0:01:30", "1 days 02:00:00", "3:00:00"),
        "spellings": ["Steel", *repeat_cells("steel", "steel", "steel", "wood", "Wood", "?")[1:]],
        "mixed_words": repeat_cells("1", "2", "auto"),
        "missing_words": repeat_cells("none", "null"),
        "date_like": repeat_cells("1.2.33", "4.55.66", "77.88.99"),
        "ambiguous_dates": repeat_cells("01/02/2024", "03/04/2024"),
        "invalid_date": [*dates.strftime("%Y-%m-%d")[1:], "2024-13-45"],
        "stray_word": ["oops", *numbers[1:]],
        "stray_decimal_mark": ["0,5", *numbers[1:]],
        "several_units": [f"{value} {'kgm'[index % 3]}" for index, value in enumerate(numbers)],
    }
    texts = {name: format_table(table.assign(c=cells)) for name, cells in columns.items()}
    outputs = {
        "boolean_output": np.where(table["y"] > 2, "yes", "No"),
        "two_class_output": np.where(table["y"] > 2, "pass", "fail"),
        "text_output": repeat_cells("p", "q", "r"),
        "empty_output": "",
    }
    texts |= {name: format_table(table.assign(y=cells)) for name, cells in outputs.items()}
    marked = format_table(table.assign(y=["failed", "-5", "#N/A", *table["y"][3:]]))
    texts["missing_flag"] = (marked, "-o y --missing failed --missing=-5 --nan-policy omit")
    texts["declared_kind"] = (texts["mixed_words"], "-o y --kind c=categorical")
    texts["label_column"] = format_table(table.assign(id=["base", *range(1, ROW_COUNT)]))
    texts["ambiguous_mark"] = "a;y\n" + "1,234;2\n1,567;3\n" * 10
    return analyze_texts(texts)


def run_encodings():
    text = format_table().replace("a,", "d\u00e9bit,", 1)
    for encoding in ("utf-8-sig", "utf-16", "cp1252"):
        Path(f"{encoding}.csv").write_bytes(text.encode(encoding))
    Path("runs.csv.gz").write_bytes(gzip.compress(text.encode()))
    for name in ("binary.csv", "damaged.parquet", "runs.zip"):
        Path(name).write_bytes(b"\x00\x01\x02\x81" * 9)
    Path("directory.csv").mkdir()
    names = sorted(path.name for path in Path().iterdir())
    return analyze_each(
        *(f"{name} -o y" for name in names), "cp1252.csv -o y --encoding latin1", "absent.csv -o y"
    )


def run_workbooks():
    table = make_table()
    typed = table.assign(
        day=[datetime.date(2024, 1, 1 + 7 * index % 30) for index in range(ROW_COUNT)],
        flag=repeat_cells(True, False),
    )
    with pd.ExcelWriter("runs.xlsx") as writer:
        typed.to_excel(writer, sheet_name="Runs", index=False, startrow=2, startcol=1)
        table[:20].to_excel(writer, sheet_name="Short", index=False)
    pd.DataFrame().to_excel("empty.xlsx")
    return analyze_each(
        "runs.xlsx -o y",
        "runs.xlsx -o y --sheet short",
        "runs.xlsx -o y --sheet other",
        "empty.xlsx -o y",
    )


def run_arrow_formats():
    table = make_table()
    typed = table.assign(
        level=pd.Categorical(repeat_cells("p", "q")),
        wait=pd.to_timedelta(repeat_cells(1, 5, 9), unit="s"),
        clock=repeat_cells(*(datetime.time(hour) for hour in range(5))),
        price=repeat_cells(*(Decimal(index) / 4 for index in range(7))),
        passed=pd.Categorical(np.where(table["y"] > 2, "yes", "no")),
    )
    typed.rename_axis("run").to_parquet("typed.parquet")
    table.to_feather("runs.feather")
    table[:0].to_parquet("empty.parquet")
    table.assign(c=repeat_cells([1, 2], [3])).to_parquet("lists.parquet")
    batch = pa.Table.from_pandas(table)
    with pa.ipc.new_stream("runs.arrows", batch.schema) as writer:
        writer.write_table(batch)
    return analyze_each(
        "typed.parquet -o y,passed --missing=-5",
        "runs.feather -o y",
        "runs.arrows -o y",
        "empty.parquet -o y",
        "lists.parquet -o y",
    )


def run_array_formats():
    table = make_table()
    X = table[["a", "b"]].to_numpy()
    y = table["y"].to_numpy()
    cube = y[:, None, None] + X[:, :, None] * [1, 2]
    np.save("matrix.npy", table.to_numpy().astype(">f8"))
    np.save("records.npy", table.to_records(index=False))
    np.save("X.npy", X)
    np.save("cube.npy", cube)
    np.savez("single.npz", table=table.to_numpy())
    np.savez("arrays.npz", X=X.T, y=y, settings=np.arange(3))
    np.savez("fields.npz", X=X, y=y, cube=cube, z=1j * y, extra=X**2)
    np.savez("scalar.npz", y=1.0)
    scipy.io.savemat("struct.mat", {"runs": {"X": X, "y": y}})
    scipy.io.savemat("records.mat", {"runs": table.to_records(index=False)})
    Path("hdf.mat").write_bytes(b"MATLAB 7.3".ljust(124) + b"\x00\x02IM")
    write_text("names.txt", "X[1] 0 1\nX[2] 0 1\n")
    return analyze_each(
        "matrix.npy -o x3",
        "records.npy -o y",
        "-X X.npy -Y cube.npy",
        "single.npz -o x3",
        "arrays.npz -o y",
        "arrays.npz -o y -p names.txt",
        "fields.npz -o cube -i X --missing=-5",
        "fields.npz -o y -i cube",
        "fields.npz -o y,cube -i X",
        "fields.npz -o z -i X",
        "scalar.npz -o y",
        "struct.mat -o runs.y",
        "records.mat -o runs.y",
        "hdf.mat -o y",
    )


def run_netcdf():
    table = make_table()
    runs = xr.Dataset({name: ("run", table[name].to_numpy()) for name in table})
    marked = runs.copy(deep=True)
    marked["y"][0] = 9.969209968386869e36
    marked["y"].attrs["valid_range"] = [0.0, 3.5]
    marked["day"] = ("run", repeat_cells(1, 4, 9), {"units": "days since 2020-01-01"})
    marked.to_netcdf("marked.nc", encoding={"y": {"_FillValue": None}})
    matrix = xr.DataArray(table[["a", "b"]].to_numpy(), {"name": ["a", "b"]}, ("run", "name"))
    series = runs["y"] + runs["a"] * xr.DataArray([1, 2], {"time": [10, 20]}, "time")
    xr.Dataset({"X": matrix, "y": runs["y"], "level": series}).to_netcdf("fields.nc")
    grid = xr.Dataset(coords={"a": np.linspace(0, 1, 6), "b": np.linspace(0, 1, 5)})
    grid.assign(y=3 * grid["a"] + grid["b"], z=grid["a"] - grid["b"]).to_netcdf("grid.nc")
    draws = xr.Dataset({name: (("chain", "draw"), runs[name].data.reshape(2, -1)) for name in runs})
    draws[["a", "b"]].to_netcdf("draws.nc", group="posterior")
    draws[["y"]].to_netcdf("draws.nc", group="predictions", mode="a")
    runs.to_netcdf("groups.nc", group="first")
    runs.to_netcdf("groups.nc", group="second", mode="a")
    xr.Dataset({"y": 1.0}).to_netcdf("scalar.nc")
    return analyze_each(
        "marked.nc -o y --nan-policy omit",
        "fields.nc -o level -i X",
        "grid.nc -o y",
        "draws.nc -o predictions/y",
        "groups.nc -o y",
        "groups.nc -o y --sheet second",
        "scalar.nc -o y",
    )


def run_parameter_files():
    write_text("runs.csv", format_table())
    texts = {
        "plain": "# comment\nname low high\na 0 1\nb,0,1 # remark\n",
        "groups": "a 0 1 7\nb 0 1 other\n",
        "distributions": "a 0 1 0.5 triang\nb 0.5 0.3 NA norm\n",
        "correlation": "a 0 1\nb 0 1\ncorr a b 0\n",
        "json_lists": json.dumps({"names": ["a", "b"], "bounds": [[0, 1], [0, 1]]}),
        "json_mappings": json.dumps({"bounds": {"a": [0, 1]}, "corr": {"a": {"b": 0}}}),
        "no_parameters": "# nothing\n",
        "repeated": "a 0 1\na 0 1\n",
        "one_number": "a 0\n",
        "too_many_numbers": "a 0 1 2.5\n",
        "unknown_distribution": "a 0 1 NA gauss\n",
        "distribution_as_group": "a 0 1 norm\n",
        "ambiguous_group": "a 0 1 1 triang\n",
        "unknown_name": "q 0 1\n",
        "json_invalid": "{names",
        "json_no_names": json.dumps({"bounds": [[0, 1]]}),
        "array.json": "[1]",
    }
    for name, text in texts.items():
        write_text(name, text)
    return {name: analyze_file(f"runs.csv -o y -p {name}") for name in texts}


def run_tool_exports():
    table = make_table()
    numbers = np.arange(1, ROW_COUNT + 1)
    optuna = pd.DataFrame({"number": numbers, "y": table["y"], "params_a": table["a"]})
    optuna["params_depth"] = repeat_cells(2, 4, None, 2, None, 4, 4)
    optuna["params_rate"] = table["b"].mask(numbers % 4 == 0)
    optuna["state"] = ["FAIL", *["COMPLETE"] * (ROW_COUNT - 1)]
    netlogo = table.assign(**{"[run number]": numbers, "[step]": 9, "z": table["y"] ** 2})
    ema = table.assign(scenario=numbers, policy=repeat_cells("p", "q"), model="m")
    dakota = table.assign(eval_id=numbers, interface="NO_ID")[["eval_id", "interface", *table]]
    flagged = table.assign(input_run_id=numbers, failed_flag=(numbers == 3) * 1)
    omit = "-o y --nan-policy omit"
    return analyze_texts(
        {
            "optuna": (format_table(optuna), omit),
            "netlogo": format_table(netlogo[["[run number]", "a", "b", "[step]", "y", "z"]]),
            "ema": format_table(ema[["a", "b", "scenario", "policy", "model", "y"]]),
            "dakota": "%" + format_table(dakota, sep=" "),
            "failure_flags": (format_table(flagged), omit),
        }
    )


def run_file_pairs():
    table = make_table()
    labels = [f"case{index}" for index in range(ROW_COUNT)]
    keyed = table.assign(run=np.arange(1, ROW_COUNT + 1), name=labels)
    shuffled = keyed.sample(frac=1, random_state=0)
    frames = {
        "X": table[["a", "b"]],
        "Y": table[["y"]],
        "X_run": keyed[["run", "a", "b"]],
        "Y_run": shuffled[["run", "y"]],
        "Y_gaps": shuffled[["run", "y"]][2:],
        "Y_renumbered": keyed[["run", "y"]][:-2],
        "X_name": keyed[["name", "a", "b"]],
        "Y_name": shuffled[["name", "y"]],
        "Y_stray": keyed[["name", "y"]].replace("case3", "other"),
        "Y_short": table[["y"]][:-3],
        "Y_ordered": keyed[["run", "y"]],
    }
    for name, frame in frames.items():
        write_text(name, format_table(frame))
    write_text("X_index", format_table(table[["a", "b"]], index=True))
    write_text("Y_index", format_table(shuffled[["y"]], index=True))
    write_text("Y_counted", format_table(table[["y"]], index=True))
    write_text("Y_blank", format_table(table[["y"]]).replace(str(table["y"][4]), ""))
    np.savetxt("X.txt", table[["a", "b"]])
    np.savetxt("Y.txt", table[["y", "b"]])
    write_text("two.txt", "a 0 1\nb 0 1\n")
    write_text("one.txt", "a 0 1\n")
    return analyze_each(
        "-X X -Y Y",
        "-X X.txt -Y Y.txt -p two.txt -c 1",
        "-X X.txt -Y Y.txt -p one.txt",
        "-X X.txt -Y Y.txt -c 5",
        "-X X_run -Y Y_run",
        "-X X_run -Y Y_run -c 0",
        "-X X_run -Y Y_gaps --nan-policy omit",
        "-X X_run -Y Y_renumbered",
        "-X X_name -Y Y_name",
        "-X X_name -Y Y_stray",
        "-X X_index -Y Y_index",
        "-X X_index -Y Y_counted",
        "-X X -Y Y_ordered",
        "-X X -Y Y_run",
        "-X X -Y Y_short",
        "-X X -Y Y_blank --nan-policy omit",
    )


def run_long_tables():
    table = make_table().assign(run=np.arange(ROW_COUNT))
    long = table.merge(pd.DataFrame({"step": [1, 2, 3]}), how="cross")
    long["y"] += long["step"] * long["b"]
    changing = long.assign(state=long["y"] ** 2)
    dated = long.drop(columns="run").assign(step=long["step"].map("2024-01-0{}".format))
    flags = "-o y --along step"
    return analyze_texts(
        {
            "labelled": format_table(changing),
            "dated": format_table(dated),
            "changing_input": (format_table(changing), f"{flags} -i a,state"),
            "missing_step": format_table(long.assign(step=long["step"].mask(long.index == 4))),
            "no_runs": (format_table(), "-o y --along a"),
            "along_output": (format_table(), "-o y --along y"),
        },
        flags,
    )
