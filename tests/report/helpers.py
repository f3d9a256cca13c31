"""The table of runs and the HTML parsing that the tests of the report share."""

import html
import re

import numpy as np
import pandas as pd

from salib_kernel.report.checks import list_checks

X = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (200, 3)), columns=["a", "b", "idle"])
# The terms a, b and a:b have 3/19, 12/19 and 4/19 of the variance.
Y = (X.a + 2 * X.b + 2 * X.a * X.b).rename("cost")
PROBLEM = {"names": list(X), "bounds": [[-1, 1]] * 3}


def extract_prose(page):
    """Return the text of an HTML page, without its tags, styles and code."""
    return html.unescape(re.sub(r"<(code|style)\b.*?</\1>|<[^>]*>", " ", page, flags=re.S))


def get_check_outcomes(result):
    """Return the outcome of each check, by title."""
    return {title: check.outcome for title, check in list_checks(result).items()}
