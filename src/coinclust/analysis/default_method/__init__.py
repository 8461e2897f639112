"""The method that `analyse` uses when none is named. docs/default.md defines each step.

`canonical` orders a table by its values, and `embedding` makes points and a neighbour graph.
`cut_scores` scores the cuts of a tree, `evidence` tests points for clusters, `scale_choice` selects
a scale by that test, and `partition` finds the clusters and builds the tree.
"""
