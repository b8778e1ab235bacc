"""The classifiers, the fitted model and its file format.

- `base`: `Classifier`, which runs every fit. A subclass only says which rows its members see.
- `balanced_bagging`, `balanced_forest`, `easy_ensemble`, `balance_cascade`, `self_paced`, `rusboost`, `resampled`: one
  classifier each. `names` gives them the names that `compare` and the jobs take.
- `sampler_chain`: running a classifier's samplers on its training rows.
- `checked_rows`: `CheckedRows`, a classifier's input after its checks, and its folds.
- `row_identity`, `repeats`, `copies`: what rows are compared by, which repeated rows are copies, and keeping those on
  one side of a split.
- `model`: the fitted `Model`. `decisions` has its rules for predicting, and
  `feed` checks a batch before it is scored.
- `store`, `encoding`, `migration`: the saved format, and reading its earlier versions.

Other packages may use the classifiers, `Model`, `load_model`, `AddedColumns`, `CheckedRows`, `RowIdentity`,
`find_copies`, `names` and `feed`.
"""
