import pandas as pd

from salib_kernel.input_model.table import InputTable


def build_design(X, problem=None, law="auto", independent=None):
    """Return the design that `method="direct"` builds for the inputs `X`."""
    frame = pd.DataFrame(X)
    frame.columns = [str(name) for name in frame.columns]
    table = InputTable.from_frame(frame, problem, law, independent, uses_surrogate=False)
    return table.resolve_distribution(table.complete_rows).design
