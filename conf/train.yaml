# imbal-spark train --config conf/train.yaml
# Each key is also a flag (label_col is --label-col), which overrides this file.

input: data/payments.parquet  # a file, a folder, a pattern with wildcards, or table:NAME
# input_format: csv         # any Spark format; by default the files tell
# input_options: {}         # options of Spark's reader
output: out/fraud           # a folder for model/, metrics.json and report.html
# overwrite: false          # replace an output that exists, once the new one is whole
# mlflow_experiment: fraud  # also log the run to this MLflow experiment, at MLFLOW_TRACKING_URI

label_col: fraud            # rows without a label are left out
# pos_label: 1              # by default 1, true, or else the rarer class
# id_col: payment_id        # never a feature
# weight_col: weight        # how much a row counts, in training and in the figures
# amount_col: amount        # what each positive row is worth
# feature_cols: [amount, age]  # by default every usable column
# exclude_cols: [comment]
# categorical_cols: [postcode] # codes that look like numbers
# trusted_cols: [risk_score]   # features that may tell the label alone, and are known in time

# The split: at random, unless time_col or group_col is given
# test_size: 0.2            # reported on
# validation_size: 0.2      # picks the threshold
# test_input: data/later.parquet  # instead of test_size
# time_col: paid_at         # train on the earliest rows, and report on the latest
# gap: 7d                   # with time_col: the time before the validation rows that is not trained on
# group_col: customer       # keep each group on one side
# detect_copies: true       # keep copies of a row on one side; false if all repeats are real
# random_state: 0

# balanced-bagging, balanced-random-forest, self-paced, balance-cascade, rusboost or easy-ensemble; or a method of
# resample before one estimator; or none
method: balanced-bagging
# estimator: RandomForestClassifier  # any of scikit-learn's, LGBMClassifier or XGBClassifier
# estimator_params: {max_depth: 8}
# allow_pickle: false       # needed for estimators other than trees, forests, boosting and linear models
# n_estimators: 10          # the members of an ensemble
# criterion: gini           # this and the next five are for the trees of balanced-random-forest
# max_depth: 10
# min_samples_split: 2
# min_samples_leaf: 1
# max_features: sqrt
# max_leaf_nodes: 100
# k_bins: 10                # for self-paced
# learning_rate: 0.3        # for rusboost
# voting: soft              # for easy-ensemble: soft or hard

# For the methods of resample, as in resample.yaml
# sampling_strategy: auto
# skip_classes: []
# strata: []
# replacement: false
# k_neighbors: 5
# neighbors: exact
# standardize: false
# provenance: false
# shrinkage: 1
# m_neighbors: 10
# kind: borderline-1
# out_step: 0.5
# kmeans_estimator: 8
# cluster_balance_threshold: auto
# density_exponent: auto
# n_neighbors: 3
# kind_sel: all
# max_iter: 100
# allow_minority: false
# threshold_cleaning: 0.5
# n_seeds_S: 1
# version: 1
# n_neighbors_ver3: 3
# cv: 5
# voting: auto
# class_weight: balanced
# cost_matrix: {0: {1: 1}, 1: {0: 20}}  # with more than two classes, it also decides the prediction
# output_col: sample_weight
# weighted: false
# score_col: old_score

# What the threshold is best by: f1, fbeta, precision, recall, specificity, accuracy,
# balanced_accuracy, g_mean, mcc or cost
metric: f1
# beta: 2                   # for fbeta

# Limits on the threshold
# min_recall: 0.8
# min_precision: 0.5
# max_alert_rate: 0.01
# max_alerts: 500
# per: day                  # with time_col: max_alerts then limits the mean in an hour, day, week or month

# Further figures of the test rows
# entity_col: card          # with per, also measure the top max_alerts cards of each period
# by: region                # a column whose groups are each measured; or hour, day, week or month

# For the metric cost. Each may be a number or a column
# cost_fp: 1                # a false alarm
# cost_fn: 20               # a miss; with amount_col, a factor on its amount
# cost_alert: 5             # reviewing an alert, right or wrong
# cost_tp: 0                # a positive row that is caught
# cost_tn: 0                # a negative row without an alert

# For a CSV input that leaves something open
# sep: ";"                  # by default it is found
# encoding: gbk             # by default utf-8
# header: false             # the columns are then _c0, _c1, ...
# column_names: [age, fraud]  # for a file without a header
# skip_rows: 0              # lines above the header that are not recognised as a title
# decimal: ","              # for numbers such as 1,234
# date_order: dmy           # dmy or mdy for dates such as 01/02/2024, or text to keep them
# column_types: {price: number, part: text}  # for columns whose cells leave the type open
# keep_totals: false        # keep a last row that looks like totals
# keep_apostrophes: false   # keep the apostrophe that escapes a formula

# master: local[4]          # where Spark runs, or sc://host for Spark Connect; not under spark-submit
# scratch: /tmp/imbal       # a folder for temporary copies, instead of the executors' memory
# json: false               # print the result as JSON
# verbose: false            # show the log of Spark, and tracebacks
