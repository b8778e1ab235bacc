"""How much each of the user's columns contributes to a row's calibrated log-odds.

A member's output is shared among the columns of the feature matrix, against the rows that it was trained on:

- trees by `tree_shap`, and LightGBM and XGBoost by their own SHAP values;
- a linear model by each coefficient times the value's distance from its mean, which is its SHAP value;
- any other by moving from the mean row to this one, a feature at a time, in two opposite orders.

Where the output is a probability or a vote, the contributions are then scaled to add up to the margin. The mean over
members and the calibration are linear, so the sum holds to the end.

Array code: no Spark.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from imbal_spark._features.encoder import FeatureEncoder
from imbal_spark._learning.boosters import load_contributions
from imbal_spark._learning.ensemble import Ensemble, Member, with_values
from imbal_spark._learning.sigmoid import Sigmoid
from imbal_spark._learning.tree_shap import TreeExplainer
from imbal_spark._utils.arrays import Floats, Ints, Matrix

_DENSE_VALUES_PER_STEP = 1 << 22
"""XGBoost gives a value for every column of a row, even of a sparse one. This many take 32 MB."""

_NEGLIGIBLE_CHANGE = 1e-12
"""An output this near to its base value differs by rounding, which must not be scaled up into contributions."""


class Explainer(NamedTuple):
    base_value: float
    """The output for a row of which nothing is known."""
    contributions: Callable[[Matrix], Floats]
    """Gives a row for each row of a feature matrix, which adds up to that row's output less the base value."""


def explain_log_odds(ensemble: Ensemble, sigmoid: Sigmoid, encoder: FeatureEncoder) -> Explainer:
    """The contributions have a column for each of `encoder.inputs`. A pair of categories shares its own equally."""
    inputs_by_group = [(position,) for position in range(len(encoder.inputs))] + [
        each.inputs for each in encoder.tables
    ]
    widths = [source.width for source in (*encoder.inputs, *encoder.tables)]
    group_of_column = np.repeat(np.arange(len(widths)), widths)
    shares = sparse.lil_matrix((len(widths), len(encoder.inputs)))
    for group, inputs in enumerate(inputs_by_group):
        shares[group, list(inputs)] = 1 / len(inputs)

    groups = _Groups(group_of_column, len(widths), is_sparse=encoder.sparse_row_values is not None)
    members = [_explain_margin(member, groups, as_vote=ensemble.votes) for member in ensemble.members]
    factors = sigmoid.slope * np.array(ensemble.weights) / sum(ensemble.weights)

    def contributions(x: Matrix) -> Floats:
        total = np.zeros((x.shape[0], groups.n_groups))
        if x.shape[0]:  # A pickled estimator would refuse an empty matrix.
            for member, factor in zip(members, factors, strict=True):
                total += factor * member.contributions(x)
        return total @ shares.tocsr()

    return Explainer(float(factors @ [member.base_value for member in members]) + sigmoid.intercept, contributions)


class _Groups(NamedTuple):
    """The matrix's columns, grouped by the feature or the table of target statistics that they come from."""

    of_column: Ints
    n_groups: int
    is_sparse: bool

    def add_up(self, by_column: Matrix) -> Floats:
        width = len(self.of_column)
        in_group = sparse.csr_matrix((np.ones(width), (np.arange(width), self.of_column)), (width, self.n_groups))
        return _dense(by_column @ in_group)


def _explain_margin(member: Member, groups: _Groups, *, as_vote: bool) -> Explainer:
    if len(member.trees) == 1:
        # A single tree can hold its margins in its leaves, and is then explained exactly.
        margins = member.to_margin(member.trees[0]["value"] + member.bias, as_vote=as_vote)
        return _explain_trees(replace(member, bias=0.0, trees=[with_values(member.trees[0], margins)]), groups)

    output = _explain_output(member, groups)
    if not (member.is_probability or as_vote):
        return output
    base_margin = float(member.to_margin(np.array(output.base_value), as_vote=as_vote))
    output_of = member.output_function()

    def contributions(x: Matrix) -> Floats:
        outputs = output_of(x)
        changes = outputs - output.base_value
        margin_changes = member.to_margin(outputs, as_vote=as_vote) - base_margin
        scales = np.divide(margin_changes, changes, out=np.zeros(len(changes)), where=abs(changes) > _NEGLIGIBLE_CHANGE)
        return output.contributions(x) * scales[:, None]

    return Explainer(base_margin, contributions)


def _explain_output(member: Member, groups: _Groups) -> Explainer:
    if member.pickled:
        return _explain_any_function(member, groups)
    if member.library:
        return _explain_booster(member.library, member.booster, groups)
    if len(member.coefficients):
        return _explain_linear(member, groups)
    return _explain_trees(member, groups)


def _explain_trees(member: Member, groups: _Groups) -> Explainer:
    # A model of format 3 or earlier has no covers, so all its leaves count the same.
    covers = member.covers or [np.ones(len(tree)) for tree in member.trees]
    trees = [TreeExplainer(*pair) for pair in zip(member.trees, covers, strict=True)]

    def contributions(x: Matrix) -> Floats:
        by_column = x.tocsc() if sparse.issparse(x) else np.asfortranarray(x)
        total = np.zeros((groups.n_groups, x.shape[0]))
        for tree in trees:
            if len(tree.features):
                values = tree.contributions(_dense(by_column[:, tree.features]))
                for group, of_feature in zip(groups.of_column[tree.features], values, strict=True):
                    total[group] += of_feature
        return total.T

    return Explainer(member.bias + sum(tree.base_value for tree in trees), contributions)


def _explain_booster(library: str, saved: bytes, groups: _Groups) -> Explainer:
    shap_values = load_contributions(library, saved)
    width = len(groups.of_column)
    rows_per_step = max(1, _DENSE_VALUES_PER_STEP // width)

    def contributions(x: Matrix) -> Floats:
        steps = (x[start : start + rows_per_step] for start in range(0, x.shape[0], rows_per_step))
        return np.vstack([groups.add_up(shap_values(step)[:, :-1]) for step in steps])

    return Explainer(float(shap_values(np.zeros((1, width)))[0, -1]), contributions)


def _explain_linear(member: Member, groups: _Groups) -> Explainer:
    center = _center(member, groups)
    at_center = groups.add_up((center * member.coefficients)[None])

    def contributions(x: Matrix) -> Floats:
        return groups.add_up(member.preprocessing.apply(x) @ sparse.diags(member.coefficients)) - at_center

    return Explainer(member.bias + float(at_center.sum()), contributions)


def _explain_any_function(member: Member, groups: _Groups) -> Explainer:
    output_of = member.output_function()
    center = _center(member, groups)
    base_value = float(output_of(sparse.csr_matrix(center) if groups.is_sparse else center[None])[0])
    used_groups = np.unique(groups.of_column)

    def output_knowing(x: Matrix, known_groups: Ints) -> Floats:
        is_known = np.isin(groups.of_column, known_groups)
        if not groups.is_sparse:
            return output_of(np.where(is_known, x, center))
        known = x.copy()
        known.data[~is_known[x.indices]] = 0
        known.eliminate_zeros()  # Some estimators tell a stored 0 from an absent value.
        return output_of(known)

    def contributions(x: Matrix) -> Floats:
        total = np.zeros((x.shape[0], groups.n_groups))
        for order in (used_groups, used_groups[::-1]):
            outputs = [output_knowing(x, order[:n_known]) for n_known in range(len(order) + 1)]
            total[:, order] += np.diff(outputs, axis=0).T / 2
        return total

    return Explainer(base_value, contributions)


def _center(member: Member, groups: _Groups) -> Floats:
    """The row that others are compared with. A model of format 3 or earlier has no means, but may have medians."""
    known = member.center if member.center.size else member.preprocessing.fill
    return known if known.size and not groups.is_sparse else np.zeros(len(groups.of_column))


def _dense(matrix: Matrix) -> Floats:
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)
