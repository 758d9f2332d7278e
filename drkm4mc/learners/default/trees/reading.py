"""Reading LightGBM's trees into a `Forest`, without any leaf that rests on a handful of people."""

import re

import numpy as np

from drkm4mc.compiling import compiled
from drkm4mc.learners.default.trees.forest import HIGHEST_LEVEL, Forest, score_levels
from drkm4mc.tables.handful import HANDFUL
from drkm4mc.tables.people import People


def read_trees(text: str, base: np.ndarray, n_functions: int, scores: np.ndarray, people: People) -> Forest:
    """From LightGBM's model file. Each tree's nodes are its splits, then its leaves.

    `scores` are the training rows, and `people` theirs.
    """

    def field(name: str) -> np.ndarray:
        return np.array(" ".join(re.findall(rf"\n{name}=(.*)", text)).split(), float)

    n_leaves = field("num_leaves").astype(int)
    n_splits = n_leaves - 1
    roots = np.cumsum(n_splits + n_leaves) - n_splits - n_leaves
    tree = np.repeat(np.arange(len(roots)), n_splits + n_leaves)
    nodes = np.arange(len(tree))
    is_split = nodes - roots[tree] < n_splits[tree]

    def by_node(name: str) -> np.ndarray:
        values = np.empty(len(nodes))
        values[is_split], values[~is_split] = field(f"internal_{name}"), field(f"leaf_{name}")
        return values

    children = np.column_stack([nodes, nodes])
    own = np.column_stack([field("left_child"), field("right_child")]).astype(int)
    children[is_split] = roots[tree[is_split], None] + np.where(own < 0, n_splits[tree[is_split], None] + ~own, own)

    threshold, kind = field("threshold"), field("decision_type").astype(int)
    gap_goes_left, knows_gaps = (kind >> 1) & 1, (kind >> 3) & 1  # the second and the fourth bit
    gap_goes_right = np.where(knows_gaps, gap_goes_left == 0, threshold < 0)
    source, cut = np.zeros((2, len(nodes)), int)
    source[is_split] = 2 * field("split_feature") + gap_goes_right
    cut[is_split] = np.floor(threshold.clip(-HIGHEST_LEVEL, HIGHEST_LEVEL - 1))

    is_handful = by_node("count") < HANDFUL
    if people.are_grouped:
        order = np.argsort(people.person, kind="stable")
        n_people = _count_people(score_levels(scores[order]), people.person[order], roots, source, cut, children)
        is_handful |= n_people < people.least
    is_kept_split = _without_handfuls(children, is_handful, roots)
    children = np.where(is_kept_split[:, None], children, nodes[:, None])
    is_leaf = ~is_kept_split & _reached(children, roots)
    return Forest(
        base=base,
        sizes=n_splits + n_leaves,
        function=np.arange(len(roots)) % n_functions,
        source=(source * is_kept_split).astype(np.int32),
        cut=(cut * is_kept_split).astype(np.int16),
        children=(children - roots[tree, None]).astype(np.int16),
        value=(by_node("value") * is_leaf).astype(np.float32),
    )


@compiled(nogil=True, error_model="numpy")
def _count_people(
    levels: np.ndarray, person: np.ndarray, roots: np.ndarray, source: np.ndarray, cut: np.ndarray, children: np.ndarray
) -> np.ndarray:
    """The people with a row that passes each node, shape (n_nodes,). Each person's rows follow one another."""
    n_people = np.zeros(len(source), np.int64)
    last_person = np.full(len(source), -1)
    for root in roots:
        for row in range(len(person)):
            node, child = -1, root
            while child != node:
                node = child
                n_people[node] += last_person[node] != person[row]
                last_person[node] = person[row]
                level = levels[row, source[node] // 2]
                goes_right = source[node] % 2 == 1 if np.isnan(level) else level > cut[node]
                child = children[node, int(goes_right)]
    return n_people


def _without_handfuls(children: np.ndarray, is_handful: np.ndarray, roots: np.ndarray) -> np.ndarray:
    """The splits to keep, shape (n_nodes,). LightGBM only estimates a leaf's rows, and so makes some of very few."""
    nodes = np.arange(len(children))
    is_sound = (children[:, 0] != nodes) & ~is_handful[children].any(axis=1)
    return is_sound & _reached(np.where(is_sound[:, None], children, nodes[:, None]), roots)


def _reached(children: np.ndarray, roots: np.ndarray) -> np.ndarray:
    is_reached = np.zeros(len(children), bool)
    newly_reached = roots
    while len(newly_reached):
        is_reached[newly_reached] = True
        below = children[newly_reached].ravel()
        newly_reached = below[~is_reached[below]]
    return is_reached
