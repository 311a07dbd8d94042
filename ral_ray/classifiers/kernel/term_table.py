"""Multiplies texts' terms by a table of weights, without a row for each of the million possible terms."""

import numpy as np
from scipy.sparse import coo_array, csr_array

from ral_ray.util.arrays import Floats, Rows

MOST_DENSE_COLUMNS = 256  # up to here, adding whole rows is faster than skipping their zeros


class TermTable:
    """Terms x columns. Dense or sparse, a text's terms are added in the same order, so the bits are too."""

    def __init__(self, weights: coo_array) -> None:
        used, rows = np.unique(weights.row, return_inverse=True)
        self._rows = np.zeros(weights.shape[0], np.int32)  # the first row is empty, for all other terms
        self._rows[used] = np.arange(1, len(used) + 1)
        table = coo_array((weights.data, (rows + 1, weights.col)), (len(used) + 1, weights.shape[1]))
        self._table = table.toarray() if table.shape[1] <= MOST_DENSE_COLUMNS else table.tocsr()

    def sums(self, terms: csr_array, values: Floats | None = None) -> Floats:
        """Texts x columns. `values` stand in for those of the terms."""
        entries = terms.data if values is None else values, self._rows[terms.indices], terms.indptr
        sums = csr_array(entries, (terms.shape[0], self._table.shape[0])) @ self._table
        return sums if isinstance(sums, np.ndarray) else sums.toarray()

    def sums_over_present(self, terms: csr_array) -> Floats:
        return self.sums(terms, np.sign(terms.data))


def by_used_term(terms: csr_array) -> tuple[Rows, csr_array]:
    """The terms that the texts have, and a matrix of those terms x texts."""
    used, columns = np.unique(terms.indices, return_inverse=True)
    return used, csr_array((terms.data, columns, terms.indptr), (terms.shape[0], len(used))).T.tocsr()
