"""The fixed grouping of float sums, which every device follows so that their bits agree.

TREE. The first n - n % 16 terms are cut into leaves of 256. In a leaf, lane l adds terms l, l + 16, ...
in order, and the lanes are then halved: l with l + 8, then + 4, + 2 and + 1. Leaves are joined by adjacent
pairs, level by level. The last n % 16 terms are summed in order and added to that, and the start last of all.

RUNNING SUM of floats. In each group of 8, the total of the left half is added to the prefixes of the right
half, for halves of 1, 2 and 4. The sum before the group is added to each. No sum of non-negative terms falls.

PRODUCT of float matrices. An element's terms are cut into slabs of 16,384, and those into chains of 512. A
chain starts at zero and takes its terms in order, by fused multiply-adds. Chains are added in order, and then
slabs.
"""

LEAF = 256
TREE_LANES = 16
PREFIX_LANES = 8
CHAIN = 512
SLAB = 32 * CHAIN
