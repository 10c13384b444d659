"""Weighted sums that do not depend on the batch, as BLAS's do in their last bits."""

import numpy as np

from lava_reject.arguments.arrays import Array
from lava_reject.runtime.jit import kernel


def weighted_sums(rows: Array, weights: Array) -> Array:
    """`rows @ weights`. It is fastest when `rows` is in Fortran order."""
    _check(rows, weights, 1)
    return _sum_columns(np.ascontiguousarray(rows.T), np.ascontiguousarray(weights, np.float64))


def _check(rows: Array, weights: Array, axes: int) -> None:
    """The kernels do not check bounds, and weights come from files."""
    if weights.ndim != axes or rows.shape[1:] != weights.shape[:1]:
        raise ValueError(f"weights shaped {weights.shape} do not fit rows of {rows.shape[1:]}")


@kernel
def _sum_columns(columns: Array, weights: Array) -> Array:
    sums, whole = np.zeros(columns.shape[1]), len(weights) - len(weights) % 4
    for first in range(0, whole, 4):  # Four at a time, to load and store `sums` less.
        a, b, c, d = columns[first], columns[first + 1], columns[first + 2], columns[first + 3]
        wa, wb, wc, wd = weights[first : first + 4]
        for row in range(len(sums)):
            sums[row] += (wa * a[row] + wb * b[row]) + (wc * c[row] + wd * d[row])
    for number in range(whole, len(weights)):
        for row in range(len(sums)):
            sums[row] += weights[number] * columns[number, row]
    return sums


def transform(rows: Array, matrix: Array) -> Array:
    """`rows @ matrix` in float32. Zeros in `rows`, as spike counts have, cost nothing."""
    _check(rows, matrix, 2)
    return _transform(
        np.ascontiguousarray(rows, np.float32), np.ascontiguousarray(matrix, np.float32)
    )


@kernel
def _transform(rows: Array, matrix: Array) -> Array:
    result = np.zeros((len(rows), matrix.shape[1]), np.float32)
    used = np.zeros(len(matrix) + 1, np.uint64)
    for number in range(len(rows)):
        row, sums, count = rows[number], result[number], 0
        for column in range(len(row)):
            used[count] = column
            count += row[column] != 0
        for first in range(0, count - 3, 4):  # Four at a time, to load and store `sums` less.
            a, b, c, d = used[first], used[first + 1], used[first + 2], used[first + 3]
            wa, wb, wc, wd = row[a], row[b], row[c], row[d]
            for k in range(len(sums)):
                sums[k] += (wa * matrix[a, k] + wb * matrix[b, k]) + (
                    wc * matrix[c, k] + wd * matrix[d, k]
                )
        for column in used[count - count % 4 : count]:
            for k in range(len(sums)):
                sums[k] += row[column] * matrix[column, k]
    return result
