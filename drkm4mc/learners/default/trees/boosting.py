"""Growing boosted trees with LightGBM, under an outcome's own loss, and reading them into a `Forest`."""

import re
from typing import Any, NamedTuple

import numpy as np

from drkm4mc.advice import Advice, option
from drkm4mc.compiling import compiled
from drkm4mc.learners.default.kernel.ard import Examples
from drkm4mc.learners.default.trees.forest import HIGHEST_LEVEL, Forest, score_levels
from drkm4mc.tables.handful import HANDFUL
from drkm4mc.tables.people import People

LEARNING_RATE = 0.06  # smaller is a little more accurate, and slower to fit and to predict
MANY_FUNCTIONS_RATE = 0.1  # the same where each round grows several trees
MOST_ROUNDS = 1000
LEAVES = (6, 48)  # the fewest and the most
MOST_DEPTH = 12  # lopsided trees against the time to predict
LEAF_RIDGE = 0.5  # sharp edges against wild leaves where a class is all but certain

_GAP_GOES_LEFT = 2  # bits of LightGBM's decision_type
_KNOWS_GAPS = 8


class Growth(NamedTuple):
    patience: float  # over the rate: the rounds without a gain after which boosting stops. Time against stopping early
    rows_per_leaf: int  # sets the number of leaves: interactions against noise
    leaf_rows: int  # at least, as LightGBM estimates them: sharp edges against noise
    column_share: float  # that a tree sees: variety against depth
    row_share: float  # the same


USUAL_GROWTH = Growth(patience=1.2, rows_per_leaf=250, leaf_rows=12, column_share=0.8, row_share=0.8)
NUMBER_GROWTH = Growth(patience=2.5, rows_per_leaf=60, leaf_rows=5, column_share=0.5, row_share=0.9)  # a row says more


class Boosted(NamedTuple):
    """`gain`, shape (n_scores,), is what the splits on each score took off the loss."""

    forest: Forest
    gain: np.ndarray


def losses(values: np.ndarray, rows: Examples) -> np.ndarray:
    return -np.log(np.maximum(rows.outcome.likelihood(values, rows.y), 1e-300))


def boost(train: Examples, held: Examples, seed: int) -> Boosted:
    """Add trees until they stop helping the `held` rows. The examples' inputs are scores with NaN for gaps."""
    try:
        import lightgbm
    except OSError as error:
        cause = (
            "LightGBM cannot load the OpenMP runtime. Install that: 'brew install libomp' or 'apt install libgomp1'."
        )
        raise ImportError(Advice(cause, " Or fit without trees, by ", option("kernel", "learnt"), ".")) from error

    outcome = train.outcome
    n_functions = outcome.n_targets
    base = outcome.baseline(train.y, train.weight)
    no_fading = np.zeros(len(train.y))

    def with_base(sums: np.ndarray) -> np.ndarray:
        values = np.tile(base, (len(sums), 1))
        values[:, :n_functions] += sums.reshape(-1, n_functions)
        return values

    def derivatives(sums: np.ndarray, _: Any) -> tuple[np.ndarray, np.ndarray]:
        values = with_base(sums)
        gradient = outcome.gradient(values, train.y, train.weight, no_fading)
        curvature = outcome.curvature(values, train.y) * train.weight[:, None]
        return gradient[:, :n_functions].reshape(sums.shape), curvature[:, :n_functions].reshape(sums.shape)

    def held_loss(sums: np.ndarray, _: Any) -> tuple[str, float, bool]:
        return "loss", held.weight @ losses(with_base(sums), held), False

    rate = LEARNING_RATE if n_functions == 1 else MANY_FUNCTIONS_RATE
    growth = NUMBER_GROWTH if outcome.has_spread else USUAL_GROWTH
    settings: dict[str, Any] = {
        "learning_rate": rate,
        "num_leaves": int(np.clip(len(train.y) // growth.rows_per_leaf, *LEAVES)),
        "max_depth": MOST_DEPTH,
        "min_data_in_leaf": growth.leaf_rows,
        "min_data_in_bin": HANDFUL,
        "lambda_l2": LEAF_RIDGE,
        "max_delta_step": outcome.longest_step,
        "feature_fraction": growth.column_share,
        "bagging_fraction": growth.row_share,
        "bagging_freq": 1,
        "early_stopping_round": round(growth.patience / rate),
        "feature_pre_filter": False,
        "force_col_wise": True,
        "deterministic": True,
        "num_threads": 1,
        "seed": seed,
        "verbose": -1,
    }
    rows, judges = (
        lightgbm.Dataset(score_levels(part.inputs), np.zeros(len(part.y)), params=settings) for part in (train, held)
    )
    n_scores = rows.construct().num_feature()
    if max(map(rows.feature_num_bin, range(n_scores))) < 2:  # nothing to split on, which LightGBM refuses
        return Boosted(Forest.constant(base), np.zeros(n_scores))
    settings |= {"objective": derivatives, "num_class": n_functions}
    booster = lightgbm.train(settings, rows, MOST_ROUNDS, [judges], feval=held_loss, keep_training_booster=True)
    forest = read_trees(booster.model_to_string(), base, n_functions, train.inputs, People.of(train.cluster))
    return Boosted(forest, booster.feature_importance("gain"))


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
    gap_goes_right = np.where(kind & _KNOWS_GAPS, ~kind & _GAP_GOES_LEFT, threshold < 0) > 0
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
    is_reached[roots] = True
    for _ in range(MOST_DEPTH):
        is_reached[children[is_reached]] = True
    return is_reached
