"""A Zarr field of several gigabytes, on a local cluster of small workers of which one is killed.

    pip install ".[dask]" zarr
    python benchmarks/field.py [--gigabytes 4] [--worker-megabytes 900]

Y = a cos t + b sin t + a b c / 2, where the angle t varies over the field. The inputs are uniform
on [-1, 1], so the indices of every cell have a closed form.
"""

import argparse
import logging
import os
import resource
import signal
import tempfile
import time
from pathlib import Path

import dask.array as da
import numpy as np
import xarray as xr
from distributed import Client, wait

import salib_kernel as sk

RUN_COUNT = 4000
LONGITUDE_COUNT = 500
LATITUDES_PER_CHUNK = 1
BYTES_PER_VALUE = 8
KILL_DELAY_SECONDS = 10
PROBLEM = {"names": ["a", "b", "c"], "bounds": [[-1, 1]] * 3}
INPUT_VARIANCE = 1 / 3
INTERACTION_VARIANCE = 1 / 108  # of a b c / 2


def build_angles(gigabytes):
    """Return t, of shape (latitudes, longitudes), for a field of about this size."""
    latitude_count = round(gigabytes * 1e9 / (BYTES_PER_VALUE * RUN_COUNT * LONGITUDE_COUNT))
    angles = np.linspace(0, 40, latitude_count * LONGITUDE_COUNT)
    return angles.reshape(latitude_count, LONGITUDE_COUNT)


def write_field(store_path, X, angles):
    """Write the output for the inputs `X` to an uncompressed Zarr store, as the variable "y"."""
    a, b, c = (xr.DataArray(column, dims="run") for column in X.T)
    t = xr.DataArray(da.from_array(angles, (LATITUDES_PER_CHUNK, -1)), dims=("lat", "lon"))
    field = np.cos(t) * a + np.sin(t) * b + a * b * c / 2
    field.to_dataset(name="y").to_zarr(
        store_path, encoding={"y": {"compressors": None}}, consolidated=False
    )


def kill_one_worker(client):
    """Kill a worker process of the local cluster of `client`, and return the worker's address."""
    address, process_id = client.run(os.getpid).popitem()
    print(f"Killing a worker that holds {len(client.has_what()[address])} results")
    os.kill(process_id, signal.SIGKILL)
    return address


def get_peak_megabytes():
    """Return the peak resident memory of the calling process. Linux reports it in kilobytes."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=4)
    parser.add_argument("--worker-megabytes", type=int, default=900)
    args = parser.parse_args()

    X = np.random.default_rng(0).uniform(-1, 1, (RUN_COUNT, 3))
    angles = build_angles(args.gigabytes)
    memory_limit = f"{args.worker_megabytes}MB"
    with (
        tempfile.TemporaryDirectory() as directory,
        Client(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            silence_logs=logging.ERROR,
            memory_limit=memory_limit,
            dashboard_address=None,
        ) as client,
    ):
        store_path = Path(directory) / "field.zarr"
        write_field(store_path, X, angles)
        Y = xr.open_zarr(store_path, consolidated=False)["y"]
        start_time = time.perf_counter()
        lazy_result = client.persist(sk.sobol(X, Y.transpose("run", ...), PROBLEM))
        time.sleep(KILL_DELAY_SECONDS)
        killed_address = kill_one_worker(client)
        wait(lazy_result)
        result = sk.check(lazy_result)
        seconds = time.perf_counter() - start_time
        peak_megabytes_by_worker = client.run(get_peak_megabytes)
        assert killed_address not in peak_megabytes_by_worker

    total_effect_variance = np.cos(angles) ** 2 * INPUT_VARIANCE + INTERACTION_VARIANCE
    expected = total_effect_variance / (INPUT_VARIANCE + INTERACTION_VARIANCE)
    max_error = np.abs(result.ST.sel(input="a") - expected).max().item()
    gigabytes = Y.nbytes / 1e9
    print(f"{gigabytes:.1f} GB, {angles.size:,} outputs of {RUN_COUNT:,} runs: {seconds:.0f} s")
    print(f"Worker limit {memory_limit}, peak {max(peak_megabytes_by_worker.values()):.0f} MB")
    print(f"Largest error of ST(a): {max_error:.1e}")


if __name__ == "__main__":
    main()
