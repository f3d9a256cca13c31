"""The shortening of long names."""

import pytest

from salib_kernel.plots.labels import format_labels


@pytest.mark.parametrize("pattern", ["{0}{1}", "{1}{0}", "{0}{1} {0}"])
def test_format_labels_keeps_long_names_distinct(pattern):
    names = [pattern.format("conductivity of the outer wall " * 3, number) for number in (1, 2, 12)]

    labels = format_labels(names)

    assert len(set(labels)) == 3
    assert max(len(line) for label in labels for line in label.split("\n")) <= 26
