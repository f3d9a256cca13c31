"""Small tables and capture functions for the cases of the user-facing layers."""

import contextlib
import hashlib
import io
import re
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import salib_kernel as sk
from salib_kernel.cli import main

DIRECT = {"method": "direct", "max_order": 1}
DIRECT_FLAGS = "--method direct --max-order 1"
UNIT_BOUNDS = {"bounds": {"a": [0, 1], "b": [0, 1], "c": [0, 1]}}


def make_inputs(row_count=60, names="abc", seed=0):
    """Return independent uniform inputs on [0, 1]."""
    values = np.random.default_rng(seed).random((row_count, len(names)))
    return pd.DataFrame(values, columns=list(names))


def make_runs(row_count=60, names="abc", seed=0):
    """Return uniform inputs and an output that is linear in `a` and `b`."""
    X = make_inputs(row_count, names, seed)
    return X, (3 * X["a"] + X["b"]).rename("y")


def make_mixed_runs(row_count=120):
    """Return inputs of every kind and an additive output."""
    rng = np.random.default_rng(1)
    X = make_inputs(row_count, "ab")
    X["count"] = rng.integers(1, 5, row_count)
    X["policy"] = np.resize(["keep", "build", "move"], row_count)
    offset = X["policy"].map({"keep": 0.0, "build": 1.0, "move": 2.5})
    return X, (3 * X["a"] + X["b"] + 0.5 * X["count"] + offset).rename("y")


def make_series(X, steps, dimension="time"):
    """Return an output whose leading input changes from `a` to `b` along `dimension`."""
    weight = np.linspace(0.1, 0.9, len(steps))
    values = np.outer(X["a"], 1 - weight) + np.outer(X["b"], weight)
    return xr.DataArray(values, {dimension: steps}, ("run", dimension), "level")


def make_benefits(X, prices=None):
    """Return linear benefits of three options, optionally at several prices."""
    table = pd.DataFrame({"keep": 0.5 + 0.2 * X["b"], "build": 1.3 * X["a"], "move": X["b"] - 0.3})
    if prices is None:
        return table
    benefits = xr.DataArray(table.to_numpy(), {"option": list(table)}, ("run", "option"))
    price = xr.DataArray(prices, {"price": prices}, "price")
    return benefits - price * xr.DataArray([0, 1, 0], dims="option")


def call_each(calls, other_errors=()):
    """Return the result or the `InputError` of each function in `calls`.

    An exception of a type in `other_errors` is represented by the name of its type.
    """
    outcomes = {}
    for name, call in calls.items():
        try:
            outcomes[name] = call()
        except sk.InputError as error:
            outcomes[name] = error
        except other_errors as error:
            outcomes[name] = type(error).__name__
    return outcomes


def normalize_text(text):
    """Remove dates, versions and paths from `text`, and hash its embedded images."""
    text = re.sub(r"data:image/[^\"']+", lambda match: hash_bytes(match[0].encode()), text)
    text = re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d UTC", "DATE", text)
    text = re.sub(r"(<dt>Versions</dt><dd><code>)[^<]*", r"\1VERSIONS", text)
    text = re.sub(rf"(?<![\d.]){re.escape(version('salib_kernel'))}(?![\d.])", "VERSION", text)
    return text.replace(str(Path.cwd()), "DIRECTORY")


def hash_bytes(data):
    """Return the SHA-256 of `data` in hexadecimal."""
    return hashlib.sha256(data).hexdigest()


def read_output_file(path):
    """Return the content of a result or report file in a comparable form."""
    if Path(path).suffix == ".nc":
        return xr.load_dataset(path).assign_attrs(salib_kernel_version="VERSION")
    return normalize_text(Path(path).read_bytes().decode())


def invoke_command(command, *output_files):
    """Run `salib-kernel` in-process and return its status, streams and `output_files`.

    `command` is split at spaces unless it is a list. The stderr of a failed command is
    wrapped in an `InputError`, so that its wording is not compared.
    """
    arguments = command.split() if isinstance(command, str) else command
    stdout = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
    stderr = io.StringIO()
    with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
        try:
            status = main(arguments)
        except SystemExit as error:
            status = error.code
    outcome = {"status": status, "stdout": normalize_text(stdout.buffer.getvalue().decode())}
    if status:
        return outcome | {"stderr": sk.InputError(stderr.getvalue())}
    files = {name: read_output_file(name) for name in output_files}
    return outcome | {"stderr": normalize_text(stderr.getvalue()), "files": files}


def invoke_each(prefix, suffixes):
    """Run the command `prefix` once with each of `suffixes` appended."""
    return {suffix: invoke_command(f"{prefix} {suffix}") for suffix in suffixes}


def analyze_file(arguments):
    """Run the cheapest analysis whose JSON output records the values that were read."""
    return invoke_command(f"analyze {arguments} {DIRECT_FLAGS} --format json")


def write_text(path, text):
    """Write `text` to `path` as UTF-8, with no newline translation."""
    Path(path).write_bytes(text.encode())
