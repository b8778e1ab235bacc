"""Exact metrics, curves and thresholds, on top of one distributed aggregation of scores.

The score aggregation
---------------------
scikit-learn sorts all rows by score and walks down them, counting positives and negatives. Sorting a large table is
slow, and binning its scores is wrong where positives are rare. Neither is needed. Between two neighbouring scores of
positives only the count of false alarms changes, so the ROC and precision-recall curves run straight there, and the
order of the negatives in that gap does not matter. Hence:

1. One pass checks the rows and counts each class (`aggregation`).
2. The positives' distinct scores, which are few, are collected on the driver (`exact_curve`).
3. Each task counts its negatives at and between those scores, and the counts are added up (`score_histogram`).
4. Running sums from the highest score down give the confusion matrix at each *corner*: each threshold where a curve
   can turn (`curves`). Areas, the best threshold and the plots all come from the corners.

If the positives have more than `limits.DRIVER_SCORES` distinct scores, the curve is instead cut into *segments* by
ranges of score, and each is built in a task by the same array code (`segments`). The figures are the same.

Modules
-------
The aggregation: `aggregation`, `exact_curve`, `score_histogram`, `segments`, `curves` and `confusion`. Rows without a
label raise alerts too, which `unlabelled_rows` counts and `unlabelled_alerts` holds.

Reading a scored table: `scores` finds the positive class and reads a score column, and `pairs` tells which entry of a
pair of probabilities is that class's.

Results: `evaluation` has `evaluate` and `Evaluation`. `threshold` has the rule that picks a threshold, `point_search`
applies it, `operating_point` holds the figures at one threshold, and `plots` draws the curves.

Intervals: `area_intervals` has those of the two areas, and `intervals` those of a share.

By period and by group: `breakdown_columns` finds the columns, and `scored_rows` holds their rows. `row_times` gives a
row's calendar period, and `periods` counts how many the rows cover. `groups` and `top_k` measure every group or period
in one query, on top of `running_sums`. `breakdown` gathers what a job or a report shows of them, and `records`
makes JSON of their tables.

Beside the aggregation: `predictions` measures hard predictions, `prior` and `recorded_priors` correct probabilities
for resampling, and `comparison` judges the result of `compare`. `cost_comparison` sets a cost rule beside a threshold.

Beyond the public names, other packages may use `evaluate.ScoreColumns` and `EvaluateColumns`; the names of
`breakdown` and `intervals`; `breakdown_columns.BreakdownColumns`; `threshold.ThresholdRule`, `METRICS` and
`LIMITS`; `operating_point.side_by_side`; `scores.positive_class` and `POS_LABEL`; `pairs.positive_index`;
`recorded_priors.Priors` and `read_priors`; `plots.PLOTS`; and the names of `comparison` and `cost_comparison`.
"""
