"""Progress display, cancellation and thread limits."""

import ast
import io
import re
import sys
import threading
import time
from collections import Counter
from functools import partialmethod
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info

import salib_kernel as sk
from salib_kernel import runtime
from salib_kernel.estimators.sobol import estimand as sobol_estimand
from salib_kernel.estimators.sobol.estimator import estimate_sobol_indices

TIMEOUT_SECONDS = 10


class FakeTerminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def immediate_progress(monkeypatch):
    """Display progress without an initial delay."""

    # tqdm reads TQDM_DISABLE at import time, so deleting the variable here would have no effect.
    class EnabledTqdm(runtime.tqdm):
        __init__ = partialmethod(runtime.tqdm.__init__, disable=False)

    timing = runtime.ProgressTiming(initial_delay=0, update_interval=0.002)
    monkeypatch.setattr(runtime, "tqdm", EnabledTqdm)
    monkeypatch.setattr(runtime, "INTERACTIVE_TIMING", timing)
    monkeypatch.setattr(runtime, "LOG_TIMING", timing)


def wait_until_stderr_contains(text):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while text not in sys.stderr.getvalue() and time.monotonic() < deadline:
        time.sleep(0.002)


def get_blas_thread_counts():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


@pytest.mark.parametrize(
    ("stream_class", "expected_separator", "absent_separator"),
    [(FakeTerminal, "\r", "\n"), (io.StringIO, "\n", "\r")],
    ids=["terminal", "log"],
)
def test_show_progress_displays_nested_loops_during_one_long_iteration(
    monkeypatch, immediate_progress, stream_class, expected_separator, absent_separator
):
    monkeypatch.setattr(sys, "stderr", stream_class())

    with runtime.show_progress():
        for level in runtime.track_progress(range(2), "Levels"):
            for output in runtime.track_progress(range(5), "Outputs"):
                if level == 1 and output == 3:
                    wait_until_stderr_contains("Outputs 3/5")

    text = sys.stderr.getvalue()
    assert re.search(r"Levels: 1/2 \[.*\], Outputs 3/5", text)
    assert expected_separator in text
    assert absent_separator not in text


@pytest.mark.slow
def test_sobol_shows_progress_only_after_the_initial_delay(monkeypatch, request, X):
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    table = pd.DataFrame({"a": X[:100, 0], "b": X[:100, 1], "plan": ["p", "q"] * 50})

    sk.sobol(table, table.a + table.b, by="plan", method="direct", max_order=1)
    assert sys.stderr.getvalue() == ""

    request.getfixturevalue("immediate_progress")
    sk.sobol(table, table.a + table.b, by="plan")
    assert "Levels: 1/2" in sys.stderr.getvalue()


def test_show_progress_stops_its_thread_after_an_interrupt(immediate_progress):
    @runtime.show_progress()
    def raise_interrupt():
        for _ in runtime.track_progress(range(3), "Outputs"):
            raise KeyboardInterrupt

    initial_threads = set(threading.enumerate())

    with pytest.raises(KeyboardInterrupt):
        raise_interrupt()

    new_threads = set(threading.enumerate()) - initial_threads
    assert not any(runtime._display_progress.__name__ in thread.name for thread in new_threads)


def test_map_in_parallel_does_not_start_remaining_items_after_an_interrupt():
    release_event = threading.Event()
    started_items = []

    def process_item(item):
        started_items.append(item)
        if item == 0:
            raise KeyboardInterrupt
        release_event.wait(TIMEOUT_SECONDS)

    with pytest.raises(KeyboardInterrupt):
        runtime.map_in_parallel(process_item, range(50), "Working")
    release_event.set()

    assert len(started_items) <= runtime.MAX_THREADS + 1


def test_map_in_parallel_cancels_running_items_after_an_interrupt(monkeypatch):
    monkeypatch.setattr(runtime.os, "process_cpu_count", lambda: 2)
    start_event = threading.Event()
    end_event = threading.Event()
    completed_steps = []

    def process_item(item):
        if item == 0:
            start_event.wait(TIMEOUT_SECONDS)
            raise KeyboardInterrupt
        try:
            for step in runtime.track_progress(range(1000), "Steps"):
                start_event.set()
                completed_steps.append(step)
                end_event.wait(0.01)
        finally:
            end_event.set()

    with pytest.raises(KeyboardInterrupt):
        runtime.map_in_parallel(process_item, range(2), "Working")

    assert end_event.wait(2 * TIMEOUT_SECONDS)
    assert len(completed_steps) < 1000


def test_map_in_parallel_respects_cpu_affinity(monkeypatch):
    monkeypatch.setattr(runtime.os, "cpu_count", lambda: 8)
    monkeypatch.setattr(runtime.os, "process_cpu_count", lambda: 1)

    thread_ids = runtime.map_in_parallel(lambda _: threading.get_ident(), range(4), "Working")

    assert set(thread_ids) == {threading.get_ident()}


def test_limit_blas_threads_lasts_until_the_outermost_context_exits():
    initial_counts = get_blas_thread_counts()

    with runtime.limit_blas_threads():
        with runtime.limit_blas_threads():
            pass
        assert set(get_blas_thread_counts()) <= {1}

    assert get_blas_thread_counts() == initial_counts


def test_limit_blas_threads_is_removed_when_another_thread_exits_last():
    initial_pools = threadpool_info()
    entered_event = threading.Event()
    exit_event = threading.Event()

    def hold_limit():
        with runtime.limit_blas_threads():
            entered_event.set()
            exit_event.wait(TIMEOUT_SECONDS)

    other_thread = threading.Thread(target=hold_limit)
    with runtime.limit_blas_threads():
        other_thread.start()
        entered_event.wait(TIMEOUT_SECONDS)
    exit_event.set()
    other_thread.join()

    assert threadpool_info() == initial_pools


@pytest.mark.slow
def test_class_names_are_unique_across_the_package():
    name_counts = Counter()
    for path in Path(sk.__file__).parent.rglob("*.py"):
        module = ast.parse(path.read_text(encoding="utf-8"))
        name_counts.update(node.name for node in module.body if isinstance(node, ast.ClassDef))

    assert [name for name, count in name_counts.items() if count > 1] == []


@pytest.mark.slow
def test_progress_counts_outputs_that_are_done(monkeypatch, immediate_progress, rng):
    """The first five outputs are one function in other units, so they are done together."""
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    X = rng.random((60, 2))
    Y = np.c_[np.outer(X[:, 0], range(1, 6)), np.outer(X[:, 1], range(1, 3))]
    calls = count()

    def estimate_after_display(*arguments):
        if next(calls):
            wait_until_stderr_contains("Outputs: 5/7")
        return estimate_sobol_indices(*arguments)

    monkeypatch.setattr(sobol_estimand, "estimate_sobol_indices", estimate_after_display)

    sk.sobol(X, Y, {"bounds": [[0, 1]] * 2})

    assert "Outputs: 5/7" in sys.stderr.getvalue()
