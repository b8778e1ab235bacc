"""Training ensembles of scikit-learn estimators on Spark, calibrating them, and scoring rows with them.

A *member* is one fitted estimator of an ensemble. Its *margin* for a row is the log-odds of the positive class, on the
class shares that it was trained on. A *run* trains one ensemble without one fold of the rows, and is named by that
fold's number. The margins that runs give to their held-out folds calibrate the model.

Spark code, in the order of a fit:

- `training_counts`: checks and counts the classes.
- `training`: `TrainingSet`, the rows in their folds, and the choice of runs.
- `subsets`: `Subsets`, which says what rows each member sees when members are independent.
- `trainer`: `MemberTrainer`, the one way to train members, in parallel or in rounds.
- `calibration`: the map from margin to probability, and the base rate.
- `scoring`: scoring the rows of a DataFrame with an ensemble.

Code that runs inside a task:

- `member`: `MemberFitter`, which fits one estimator. `bounds` guards it against extreme values, and `export` turns it
  into plain arrays.
- `ensemble`: `Member` and `Ensemble`, the fitted result. `trees` scores their trees.
- `rows` and `rounds`: `RowBlock` and `Rounds`, on which a sequential method is written.
- `sigmoid`: Platt scaling.

Other packages may use the classes named here, `count_training_rows`, `usable_rows`, `calibrate`, `base_rate` and
`add_score_column`. Nothing here knows of samplers or classifiers, so both may build on it.
"""
