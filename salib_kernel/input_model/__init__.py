"""Resolution of the joint input distribution from the declared problem and the observed rows.

Start reading at `table.InputTable.resolve_distribution`. It calls `design_builder`, which detects
the structure of the rows, calls `resolution.resolve_input_distribution`, and returns a `Design`.
"""
