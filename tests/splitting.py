"""A data set in two parts, for tests that need training and validation rows."""

from evoann.data.splits import hold_out_rows


def hold_out(dataset, fraction, seed):
    """The rest and the held-out rows, or the data and None if no row can be spared."""
    if fraction == 0 or dataset.truth_table:
        return dataset, None
    rest, held = hold_out_rows(dataset, fraction, seed)
    return (dataset.take(rest), dataset.take(held)) if held.size else (dataset, None)
