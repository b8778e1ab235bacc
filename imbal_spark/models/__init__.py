"""The classifiers, the fitted model and its file format.

- `base`: `Classifier`, which runs every fit. A subclass only says which rows its members see.
- `balanced_bagging`, `balanced_forest`, `easy_ensemble`, `balance_cascade`, `self_paced`, `rusboost`, `resampled`: one
  classifier each. `names` gives them the names that `compare` and the jobs take.
- `sampler_chain`: running a classifier's samplers on its training rows.
- `checked_rows`: `CheckedRows`, a classifier's input after its checks, and its folds.
- `row_identity`, `repeats`, `copies`: what rows are compared by, which repeated rows are copies, and keeping those on
  one side of a split.
- `fitted`: what a fitted model holds. `model` has it on Spark as `Model`, and `local` for pandas as `LocalModel`.
- `scorer`: scoring and explaining a batch, for both. `spark_scoring` runs it in a UDF.
- `decisions` and `costs`: the rules for predicting.
- `histograms`: what a batch looks like. `monitoring` counts them on Spark, `drift` compares them with the model's
  reference, and `feed` refuses a batch that is broken.
- `store`, `encoding`, `migration`: the saved format, and reading its earlier versions. `spark_files` and `local_files`
  read and write its files.

Other packages may use all but `sampler_chain`, `repeats`, `encoding` and `migration`.
"""
