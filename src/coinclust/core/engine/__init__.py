"""Compiled kernels for linkage and pairwise values, on arrays that the caller has validated.

Start with `driver`, which leads from the input to the tree. The clustering algorithm is in
`nearest_neighbour_chain`, and the metrics' formulas are in `pairwise`. docs/algorithm.md describes
the other modules, and explains why the result is exact.
"""
