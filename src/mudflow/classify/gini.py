"""Growing a classification tree on Gini impurity, to pure leaves (Breiman et al. 1984).

scikit-learn grows the same tree, but sorts the events again at every node. Here each feature is
sorted once, and a split keeps the order on both of its sides.
"""

import numpy as np

from mudflow.classify.contract import TrainingSet
from mudflow.classify.trees import Tree
from mudflow.core.arrays import Floats, Integers
from mudflow.core.compiled import kernel

# The columns of the table of nodes. A node holds a stretch of every feature's order.
_START, _STOP, _LEFT, _FEATURE, _BELOW, _ABOVE = range(6)


def grow_tree(training: TrainingSet, weights: Floats, seed: int) -> tuple[Tree, Floats]:
    """The tree, and `(nodes, classes)` weights. `seed` decides between equal splits."""
    features = np.require(training.features, np.float32, ["C", "W"])
    labels = np.require(training.labels, np.uint32, ["C", "W"])
    count, width = features.shape
    orders = np.array([_order(column) for column in features.T])
    nodes, turns = (
        np.zeros((2 * count, 6), np.int64),
        np.random.default_rng(seed).permutation(width),
    )
    nodes[0, _STOP] = count
    scratch = np.empty(count), np.empty(count, np.uint32), np.empty(count, np.uint8)
    sums = np.empty(training.class_count)
    nodes = nodes[: _grow(features, labels, weights, turns, orders, nodes, sums, *scratch)]

    left, feature = nodes[:, _LEFT], nodes[:, _FEATURE]
    leaves = np.flatnonzero(left < 0)
    leaves = leaves[np.argsort(nodes[leaves, _START])]
    held = np.zeros((len(nodes), training.class_count))
    leaf_of = np.repeat(leaves, nodes[leaves, _STOP] - nodes[leaves, _START])
    np.add.at(held.ravel(), leaf_of * held.shape[1] + labels[orders[0]], weights[orders[0]])
    for node in np.flatnonzero(left >= 0)[::-1].tolist():
        held[node] = held[left[node]] + held[left[node] + 1]
    below, above = (features[nodes[:, side], feature].astype(float) for side in (_BELOW, _ABOVE))
    tree = Tree(
        left, left + 1, feature, (below + above) / 2, held / held.sum(axis=1, keepdims=True)
    )
    return tree, held


def _order(column: Floats) -> Integers:
    """As a stable `argsort`, but several times as fast: each event's number follows its bits."""
    bits = column.view(np.int32).astype(np.int64)
    keys = np.where(bits < 0, -(bits & 0x7FFF_FFFF), bits) << 32 | np.arange(len(column))
    keys.sort()
    return keys.astype(np.uint32)


@kernel
def _grow(
    features: Floats,
    labels: Integers,
    weights: Floats,
    turns: Integers,
    orders: Integers,
    nodes: Integers,
    sums: Floats,
    beyond: Floats,
    spare: Integers,
    goes_left: Integers,
) -> int:
    """Fill `nodes`, parents first, and count them.

    The best split has the greatest sum, over its sides, of squared class weights over weight.
    """
    node, made = 0, 1
    while node < made:
        start, stop = nodes[node, _START], nodes[node, _STOP]
        best, chosen, cut, mixed = 0.0, -1, start, False
        for at in range(start + 1, stop):
            if labels[orders[0, at]] != labels[orders[0, start]]:
                mixed = True
                break
        for turn in range(len(turns) if mixed else 0):
            feature = turns[(node + turn) % len(turns)]
            order = orders[feature]
            for backward in (True, False):
                squares = total = 0.0
                for label in range(len(sums)):
                    sums[label] = 0.0
                for step in range(stop - start - 1):
                    place = np.uintp(stop - 1 - step if backward else start + step)
                    event = order[place]
                    weight, before = weights[event], sums[labels[event]]
                    sums[labels[event]] = before + weight
                    squares += weight * (2 * before + weight)
                    total += weight
                    if backward:
                        beyond[place] = squares / total
                        continue
                    place += np.uintp(1)
                    score = squares / total + beyond[place]
                    if score > best and features[event, feature] < features[order[place], feature]:
                        best, chosen, cut = score, feature, start + step + 1
        nodes[node, _LEFT] = -1
        if chosen >= 0:
            nodes[node, _LEFT], nodes[node, _FEATURE] = made, chosen
            nodes[node, _BELOW], nodes[node, _ABOVE] = orders[chosen, cut - 1], orders[chosen, cut]
            nodes[made, _START], nodes[made, _STOP] = start, cut
            nodes[made + 1, _START], nodes[made + 1, _STOP] = cut, stop
            made += 2
            for at in range(start, stop):
                goes_left[orders[chosen, np.uintp(at)]] = at < cut
            for feature in range(len(orders)):
                low, high = np.uintp(start), np.uintp(0)
                # Each event is written to both sides, and one side advances: there is no branch.
                for at in range(start, start if feature == chosen else stop):
                    event = orders[feature, np.uintp(at)]
                    orders[feature, low] = spare[high] = event
                    low += np.uintp(goes_left[event])
                    high += np.uintp(1 - goes_left[event])
                for kept in range(high):
                    orders[feature, low + np.uintp(kept)] = spare[kept]
        node += 1
    return made
