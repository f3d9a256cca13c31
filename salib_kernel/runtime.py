"""Thread management, cancellation and progress display for long computations."""

import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

from threadpoolctl import ThreadpoolController
from tqdm import tqdm


class ProgressTiming(NamedTuple):
    """The seconds before progress is first displayed, and between its updates."""

    initial_delay: float
    update_interval: float


# A terminal or notebook rewrites one line. A log gains a line per update, so it gets fewer.
INTERACTIVE_TIMING = ProgressTiming(initial_delay=2.0, update_interval=0.5)
LOG_TIMING = ProgressTiming(initial_delay=10.0, update_interval=30.0)
# On shorter columns, the overhead of threads exceeds the time that they save.
MIN_PARALLEL_ROWS = 50_000
# A fit to fewer rows mostly holds the global interpreter lock. Threads then take a third more CPU
# time, and are no faster.
MIN_PARALLEL_FIT_ROWS = 500
# With more threads, the global interpreter lock limits the speed.
MAX_THREADS = 4


@dataclass(eq=False)
class LoopProgress:
    """The state of one loop of `count_progress`.

    Attributes
    ----------
    label
        The name to display.
    total
        The number of items, or None if it is unknown.
    completed_count
        The number of items processed so far.
    start_time
        The value of `time.monotonic` when the loop started.
    """

    label: str
    total: int | None
    completed_count: int = 0
    start_time: float = field(default_factory=time.monotonic)


_blas_limit_lock = threading.Lock()
# The running loops, outermost first, or None outside `show_progress`.
_active_loops: ContextVar[list[LoopProgress] | None] = ContextVar("active_loops", default=None)
# Defined in the worker threads of `map_in_parallel` only.
_cancel_event: ContextVar[threading.Event | None] = ContextVar("cancel_event", default=None)
_get_threadpool_controller = cache(ThreadpoolController)


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread within the context.

    On small matrices, contention between NumPy's and SciPy's thread pools multiplies the time by 3
    to 4. The limit is process-wide, and only the thread that set it can remove it. So one caller at
    a time holds it, and overlapping callers leave it unchanged.
    """
    if not _blas_limit_lock.acquire(blocking=False):
        yield
        return
    try:
        with _get_threadpool_controller().limit(limits=1, user_api="blas"):
            yield
    finally:
        _blas_limit_lock.release()


def raise_if_cancelled() -> None:
    """Raise `CancelledError` in a worker thread whose `map_in_parallel` call has ended.

    Call it in long loops, so that workers stop after an interrupt or an error.
    """
    cancel_event = _cancel_event.get()
    if cancel_event is not None and cancel_event.is_set():
        raise CancelledError


@contextmanager
def show_progress() -> Iterator[None]:
    """Display the loops of `track_progress` on standard error, if the context lasts long enough.

    A separate thread writes the line, so that it is also updated during one long iteration. The
    context has no effect if it is nested in another, or is outside the main thread.
    """
    if _active_loops.get() is not None or not _is_main_thread() or sys.stderr is None:
        yield
        return
    loops: list[LoopProgress] = []
    stop_event = threading.Event()
    display_thread = threading.Thread(
        target=_display_progress, args=(loops, stop_event), daemon=True
    )
    token = _active_loops.set(loops)
    display_thread.start()
    try:
        yield
    finally:
        _active_loops.reset(token)
        stop_event.set()
        display_thread.join()


@contextmanager
def count_progress(label: str, total: int | None) -> Iterator[LoopProgress]:
    """Display a loop of `total` items under `label`. The caller raises its `completed_count`.

    A loop of one item is not displayed, nor is one within another of the same label.
    """
    loop = LoopProgress(label, total)
    loops = _active_loops.get()
    if loops is None or total == 1 or any(outer.label == label for outer in loops):
        loops = []  # A list that no display reads.
    loops.append(loop)
    try:
        yield loop
    finally:
        loops.remove(loop)


def track_progress[Item](
    items: Iterable[Item], label: str, total: int | None = None
) -> Iterator[Item]:
    """Yield `items`, counting them for `show_progress` and checking for cancellation.

    Parameters
    ----------
    items
        The items of a loop that may be long. A loop of one item is not displayed.
    label
        The name to display.
    total
        The number of items, used only if `items` is not a sequence.
    """
    with count_progress(label, len(items) if isinstance(items, Sequence) else total) as loop:
        for item in items:
            raise_if_cancelled()
            yield item
            loop.completed_count += 1


def _display_progress(loops: list[LoopProgress], stop_event: threading.Event) -> None:
    """Write the status of `loops` periodically, until `stop_event` is set."""
    default_loop = LoopProgress("Working", total=None)
    is_interactive = "ipykernel" in sys.modules or sys.stderr.isatty()
    timing = INTERACTIVE_TIMING if is_interactive else LOG_TIMING
    if stop_event.wait(timing.initial_delay):
        return
    # In a log the bar is never drawn, and only tells whether TQDM_DISABLE=1 is set.
    with tqdm(bar_format="{desc}", leave=False, delay=0 if is_interactive else math.inf) as bar:
        write_line = bar.set_description_str if is_interactive else partial(print, file=sys.stderr)
        while not bar.disable:
            # Copy the list, since the main thread modifies it.
            current_loops = loops.copy() or [default_loop]
            write_line(_format_status(*current_loops))
            if stop_event.wait(timing.update_interval):
                return


def _format_status(outer_loop: LoopProgress, *inner_loops: LoopProgress) -> str:
    """Return a line such as ``Levels: 1/4 [00:20<01:00], Outputs 37/365``."""
    if outer_loop.total:
        bar_format = "{desc}: {n}/{total} [{elapsed}<{remaining}]"
    else:
        bar_format = "{desc} [{elapsed}]"
    outer_status = tqdm.format_meter(
        n=outer_loop.completed_count,
        total=outer_loop.total,
        elapsed=time.monotonic() - outer_loop.start_time,
        prefix=outer_loop.label,
        bar_format=bar_format,
    )
    inner_statuses = [
        f"{loop.label} {loop.completed_count}/{loop.total}" for loop in inner_loops if loop.total
    ]
    return ", ".join([outer_status, *inner_statuses])


def map_in_parallel[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], label: str
) -> list[Result]:
    """Return all results of `iter_in_parallel`."""
    return list(iter_in_parallel(function, items, label))


def iter_in_parallel[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], label: str
) -> Iterator[Result]:
    """Apply `function` to `items` on a thread pool, and display the progress under `label`.

    Outside the main thread, as in a Dask worker, the items are processed serially.
    """
    thread_count = min(len(items), os.process_cpu_count() or 1, MAX_THREADS)
    if thread_count < 2 or not _is_main_thread():
        yield from map(function, track_progress(items, label))
        return
    cancel_event = threading.Event()
    pool = ThreadPoolExecutor(thread_count, initializer=_cancel_event.set, initargs=(cancel_event,))
    try:
        yield from track_progress(pool.map(function, items), label, len(items))
    finally:
        cancel_event.set()
        # Do not wait for the workers, so that Ctrl-C returns immediately.
        pool.shutdown(wait=False, cancel_futures=True)


def map_over_columns[Item, Result](
    function: Callable[[Item], Result],
    items: Sequence[Item],
    label: str,
    row_count: int,
    min_row_count: int | None = None,
) -> list[Result]:
    """Apply `function` to `items`, in parallel if it reads `min_row_count` rows or more.

    That defaults to `MIN_PARALLEL_ROWS`.
    """
    if row_count >= (min_row_count or MIN_PARALLEL_ROWS):
        return map_in_parallel(function, items, label)
    return [function(item) for item in track_progress(items, label)]


def map_over_fits[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], label: str, row_count: int
) -> list[Result]:
    """Apply `function` to `items`, in parallel if it fits `MIN_PARALLEL_FIT_ROWS` rows or more."""
    return map_over_columns(function, items, label, row_count, MIN_PARALLEL_FIT_ROWS)


def submit_background_task[Result](
    task: Callable[[], Result], row_count: int
) -> Callable[[], Result]:
    """Start `task` in a background thread, and return a function that waits for its result.

    If `row_count` is below `MIN_PARALLEL_ROWS`, return `task` itself, which runs when it is called.
    """
    if row_count < MIN_PARALLEL_ROWS:
        return task
    pool = ThreadPoolExecutor(max_workers=1)
    future = pool.submit(task)
    pool.shutdown(wait=False)
    return future.result


def _is_main_thread() -> bool:
    """Return whether the caller runs in the main thread."""
    return threading.current_thread() is threading.main_thread()
