"""What the scripts share: a disk cache, Markdown tables and the selection of benchmarks."""

import argparse
import json
from pathlib import Path

CACHE_DIRECTORY = Path(__file__).resolve().parents[1] / "build" / "benchmarks"


def load_or_compute(cache_key, compute):
    """Return the JSON value cached under `cache_key`, and call `compute` if it is absent."""
    path = CACHE_DIRECTORY / f"{cache_key}.json"
    if not path.exists():
        CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(compute()))
    return json.loads(path.read_text())


def print_row(*cells):
    """Print one row of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*titles):
    """Print the header of a Markdown table."""
    print_row(*titles)
    print("|---" * len(titles) + "|")


def run_selected_benchmarks(benchmarks, description):
    """Call the functions in `benchmarks` whose keys are on the command line, by default all."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", choices=list(benchmarks))
    for name in parser.parse_args().names or benchmarks:
        print(f"\n{name}\n")
        benchmarks[name]()
