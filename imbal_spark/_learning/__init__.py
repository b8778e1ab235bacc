"""Training ensembles of scikit-learn estimators on Spark, calibrating them, and scoring rows with them.

A *member* is one fitted estimator of an ensemble. Its *margin* for a row is the log-odds of the positive class, on the
class shares that it was trained on. With more than two classes, each has an ensemble that tells it from the rest. A
*run* trains without one fold of the rows, and is named by that fold's number. The margins that runs give to their
held-out folds calibrate the model.

Spark code, in the order of a fit:

- `training_counts`: checks and counts the classes.
- `training`: `TrainingSet`, the rows in their folds, and the choice of runs. `features` completes its encoder.
- `subsets`: `Subsets`, which says what rows each member sees when members are independent.
- `trainer`: `MemberTrainer`, which trains members in parallel or in rounds. `bagging` builds on it.
- `pilot`: the small model that finds the hard rows of a large class.
- `tasks`: the one way in which rows reach the task that fits a member.
- `calibration`: the map from margin to probability, and the class priors.
- `scoring`: scoring the rows of a DataFrame.

Code that runs inside a task:

- `member`: `MemberFitter`, which fits one estimator. `bounds` guards it against extreme values, `early_stopping` and
  `boosters` stop it, and `export` turns it into plain data. `balanced_forest` is an estimator of our own.
- `ensemble`: `Member`, `Ensemble` and `CalibratedEnsembles`, the fitted result. `trees` scores their trees.
- `contributions` and `tree_shap`: how much each feature contributes to a row's log-odds.
- `rows` and `rounds`: `RowBlock` and `Rounds`, on which a sequential method is written.
- `hardness`: how likely a hard row is to be drawn.
- `sigmoid`: Platt scaling.

Other packages may use all but `bounds`, `early_stopping` and `export`. Nothing here knows of samplers or classifiers,
so both may build on it.
"""
