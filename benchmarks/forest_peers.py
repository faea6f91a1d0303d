"""The forest's peers, each in its fastest form."""

from itertools import pairwise, product

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from sklearn.ensemble import ExtraTreesClassifier

from benchmarks.clock import timed

SIZES = (2, 3, 4, 6, 8, 12, 16, 20, 24, 32, 40, 48, 64, 96, 128)  # in trees
EXTRA_TREES = {
    "max_samples": (0.1, 0.25, None),
    "min_samples_leaf": (160, 40, 10),
    "max_features": ("sqrt", 0.5),
}


def onnx_sessions(forest):
    """The same trees in two forms. Their leaves hold the class shares, or point to them."""
    trees, (count, max_leaves, classes) = forest.trees, forest.trees.counts.shape
    shares = trees.counts / np.maximum(trees.counts.sum(axis=2, keepdims=True), 1e-9) / count
    tree, node = np.nonzero(np.arange(2 * max_leaves) < 2 * trees.leaves[:, None] - 1)
    child = trees.child[tree, node].astype(int)
    is_leaf = child == node
    tests = {
        "nodes_treeids": tree,
        "nodes_nodeids": node,
        "nodes_featureids": trees.feature[tree, node],
        "nodes_values": trees.threshold[tree, node],
        "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_GT"),  # false for a missing value
        "nodes_truenodeids": np.where(is_leaf, 0, child + 1),
        "nodes_falsenodeids": np.where(is_leaf, 0, child),
    }
    tree, node = tree[is_leaf], node[is_leaf]
    leaf = trees.leaf[tree, node]

    def ensemble(output, targets, **leaves):
        lists = tests | {f"target_{name}": values for name, values in leaves.items()}
        lists = {name: values.tolist() for name, values in lists.items()}
        kind = {"op_type": "TreeEnsembleRegressor", "domain": "ai.onnx.ml"}
        return helper.make_node(inputs=["x"], outputs=[output], n_targets=targets, **kind, **lists)

    at, label = np.nonzero(shares[tree, leaf])
    weights = shares[tree[at], leaf[at], label]
    holding = ensemble("y", classes, treeids=tree[at], nodeids=node[at], ids=label, weights=weights)
    rows = (tree * max_leaves + leaf).astype(float)
    pointing = [
        ensemble("leaves", count, treeids=tree, nodeids=node, ids=tree, weights=rows),
        helper.make_node("Cast", ["leaves"], ["rows"], to=TensorProto.INT32),
        helper.make_node("Gather", ["shares", "rows"], ["votes"]),
        helper.make_node("ReduceSum", ["votes", "axis"], ["y"], keepdims=0),
    ]
    tables = {"shares": shares.reshape(-1, classes), "axis": np.array([1])}
    return [_session(forest, [holding], {}), _session(forest, pointing, tables)]


def _session(forest, steps, tables):
    x, y = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, width])
        for name, width in (("x", forest.features), ("y", forest.settings.classes))
    )
    constants = [numpy_helper.from_array(table, name) for name, table in tables.items()]
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
    graph = helper.make_graph(steps, "forest", [x], [y], constants)
    model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def cheapest_extra_trees(folds, error_of, bar, most_seconds):
    """Of all settings, those that reach the error soonest; failing that, come nearest in the time.

    `error_of` takes a predictor for each fold.
    """
    best, best_rank = None, (np.inf, np.inf)
    for values in product(*EXTRA_TREES.values()):
        settings = dict(zip(EXTRA_TREES, values, strict=True))
        settings |= {"bootstrap": bool(settings["max_samples"]), "random_state": 0}
        peers, a_tree = [ExtraTreesClassifier(warm_start=True, **settings) for _ in folds], np.inf
        for before, size in pairwise((0, *SIZES)):
            for peer, rows in zip(peers, folds, strict=True):
                peer.n_estimators = size
                a_tree = min(a_tree, timed(peer.fit, rows.x, rows.classes)[0] / (size - before))
            error = error_of([peer.predict_proba for peer in peers])
            if (rank := (max(error, bar), size * a_tree)) < best_rank:
                best, best_rank = (ExtraTreesClassifier(size, **settings), error), rank
            if error <= bar or size * a_tree > most_seconds:
                break
        if best_rank[0] == bar:
            most_seconds = best_rank[1]
    return best
