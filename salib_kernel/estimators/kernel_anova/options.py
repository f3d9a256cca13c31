"""Validation of the options `kernel` and `bandwidth` of `method="direct"`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from salib_kernel.data.design import Design
from salib_kernel.data.grid import SmoothingOptions
from salib_kernel.errors import InputError
from salib_kernel.input_model.problem import expand_per_input
from salib_kernel.kernels import DiscreteTriangular
from salib_kernel.smoothing.amise import compute_amise_bandwidth_from_levels
from salib_kernel.smoothing.candidates import DEFAULT_KERNELS, KERNEL_NAME_BY_TYPE

KERNEL_NAMES = tuple(KERNEL_NAME_BY_TYPE.values())
# The kernels that are valid for each kind of input. An input of any other kind is not smoothed.
KERNELS_BY_KIND = frozendict(
    continuous=("gaussian", "epanechnikov"), discrete=KERNEL_NAMES, categorical=("nominal",)
)


def parse_smoothing_options(
    kernel_option: Any, bandwidth_option: Any, kinds: Mapping[str, str], strict: bool
) -> dict[str, SmoothingOptions]:
    """Validate the options `kernel` and `bandwidth`, and resolve them for each input.

    A kernel or a "plugin" bandwidth that is not valid for an input is an error if a mapping names
    that input. Otherwise the input keeps its default.

    Parameters
    ----------
    kernel_option, bandwidth_option
        None, one value for all inputs, a sequence with one for each, or a mapping by input name.
        Kernels are text (see `format_kernel_option`). A given bandwidth overrides theirs.
    kinds
        The kind of each input, by name.
    strict
        Whether `kinds` has all the inputs, so that any other name in a mapping is an error.

    Returns
    -------
    dict of SmoothingOptions
        By input name.
    """
    names = list(kinds)
    kernels = _expand_option(kernel_option, names, "kernel", strict)
    bandwidths = _expand_option(bandwidth_option, names, "bandwidth", strict)
    options = {}
    for name, kernel_text, given_bandwidth in zip(names, kernels, bandwidths, strict=True):
        requested = _parse_kernel(kernel_text)
        bandwidth = _parse_bandwidth(given_bandwidth)
        kind = kinds[name]
        if kind not in KERNELS_BY_KIND:
            continue
        is_named = isinstance(kernel_option, Mapping)
        kernel = _resolve_kernel(name, kind, requested.kernel, is_named)
        if kernel is not None and given_bandwidth is None:
            bandwidth = requested.bandwidth
        bandwidth = _resolve_bandwidth(
            name, kind, kernel, bandwidth, is_named=isinstance(bandwidth_option, Mapping)
        )
        options[name] = SmoothingOptions(
            kernel, bandwidth, None if kernel is None else requested.arm
        )
    return options


def format_kernel_option(option: Any) -> Any:
    """Replace each kernel object in `option` by its text, which a result can record.

    >>> format_kernel_option({"k": DiscreteTriangular(arm=2, bandwidth=0.1), "u": "gaussian"})
    {'k': 'triangular:0.1:2', 'u': 'gaussian'}
    """
    if isinstance(option, Mapping):
        return {name: format_kernel_option(kernel) for name, kernel in option.items()}
    if isinstance(option, list | tuple):
        return [format_kernel_option(kernel) for kernel in option]
    if type(option) not in KERNEL_NAME_BY_TYPE:
        return option
    text = f"{KERNEL_NAME_BY_TYPE[type(option)]}:{float(option.bandwidth)}"
    return f"{text}:{option.arm}" if isinstance(option, DiscreteTriangular) else text


def resolve_plugin_bandwidths(
    design: Design, options: Mapping[str, SmoothingOptions], y: np.ndarray
) -> dict[str, SmoothingOptions]:
    """Return `options` with each "plugin" bandwidth replaced by its value for the output `y`."""
    resolved = dict(options)
    for column in design.columns:
        option = options.get(column.name)
        if option is not None and option.bandwidth == "plugin":
            arm = 1 if option.arm is None else option.arm
            bandwidth = compute_amise_bandwidth_from_levels(column.cells, y, arm)
            resolved[column.name] = replace(option, bandwidth=float(bandwidth))
    return resolved


def _parse_kernel(text: Any) -> SmoothingOptions:
    """Parse None, "name", "name:bandwidth" or "triangular:bandwidth:arm"."""
    if text is None:
        return SmoothingOptions()
    error = InputError(
        f"kernel={text!r} is not one of {KERNEL_NAMES}, or an object of salib_kernel.kernels for "
        'one of them. A name may be followed by a bandwidth and an arm, as in "triangular:0.1:2".'
    )
    name, *parameters = str(text).split(":")
    if name not in KERNEL_NAMES or len(parameters) > (2 if name == "triangular" else 1):
        raise error
    if not parameters:
        return SmoothingOptions(name)
    bandwidth_text, *arm_texts = parameters
    if not all(arm_text.isdecimal() for arm_text in arm_texts):
        raise error
    try:
        bandwidth = float(bandwidth_text)
    except ValueError:
        raise error from None
    arm = int(arm_texts[0]) if arm_texts else None
    return SmoothingOptions(name, _parse_bandwidth(bandwidth), arm)


def _expand_option(value: Any, names: Sequence[str], option_name: str, strict: bool) -> list[Any]:
    """Return the `value` of an option for each of the inputs `names`."""
    if isinstance(value, Mapping) and not strict:
        return [value.get(name) for name in names]
    if not isinstance(value, Mapping) and np.ndim(value) == 0:
        return [value] * len(names)
    return expand_per_input(value, names, option_name)


def _parse_bandwidth(value: Any) -> float | str | None:
    """Return `value` as a float, as "plugin", or as None for cross-validation."""
    if isinstance(value, Real) and 0 <= float(value) < math.inf:
        return float(value)
    if value is None or (isinstance(value, str) and value in ("cv", "plugin")):
        return "plugin" if value == "plugin" else None
    raise InputError(f'bandwidth={value!r} must be a finite number >= 0, "cv" or "plugin".')


def _resolve_kernel(name: str, kind: str, kernel: str | None, is_named: bool) -> str | None:
    """Return `kernel` if it is valid for the input. Otherwise raise if `is_named`, or give None."""
    valid_kernels = KERNELS_BY_KIND[kind]
    if kernel is None or kernel in valid_kernels:
        return kernel
    if is_named:
        raise InputError(
            f"Input {name!r} is {kind}, so its kernel cannot be {kernel!r}. "
            f"Use one of {valid_kernels}, or set its kind in problem['kinds']."
        )
    return None


def _resolve_bandwidth(
    name: str, kind: str, kernel: str | None, bandwidth: float | str | None, is_named: bool
) -> float | str | None:
    """Return `bandwidth` if it is valid for the input and its `kernel`.

    An invalid "plugin" raises if `is_named`, and otherwise gives None. An invalid number raises.
    """
    kernel = kernel or DEFAULT_KERNELS[kind]
    if bandwidth == "plugin" and kernel != "triangular":
        if is_named:
            raise InputError(
                f"The plug-in bandwidth requires the triangular kernel, but input {name!r} has "
                f'the kernel {kernel!r}. Use "cv" or a number.'
            )
        return None
    if kind == "continuous" and isinstance(bandwidth, float) and bandwidth > 1:
        raise InputError(
            f"Input {name!r} is continuous, so its bandwidth is on the probability scale and must "
            f'be at most 1, got {bandwidth}. Try 0.05, or use "cv" for cross-validation.'
        )
    return bandwidth
