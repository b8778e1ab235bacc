# imbal-spark resample --config conf/resample.yaml
# Each key is also a flag (label_col is --label-col), which overrides this file.
# Resample training rows only. Figures measured on the output are too good.

input: data/train.parquet   # a file, a folder, a pattern with wildcards, or table:NAME
# input_format: csv         # any Spark format; by default the files tell
# input_options: {}         # options of Spark's reader
output: out/balanced        # a folder, or table:NAME
# output_format: csv        # any Spark format; by default the ending tells, or else parquet
# output_options: {}        # options of Spark's writer
# escape_formulas: true     # CSV: put an apostrophe before text that a spreadsheet would run
# overwrite: false          # replace an output that exists, once the new one is whole

# To drop rows: hard-negative, random-under, easy-ensemble, near-miss, instance-hardness, cluster-centroids
# To clean: tomek-links, enn, repeated-enn, all-knn, neighbourhood-cleaning, condensed, one-sided
# To add rows: random-over, smote, smoten, borderline-smote, svm-smote, kmeans-smote, adasyn, smote-tomek, smote-enn
# To weight rows: class-weight
method: smote
label_col: fraud            # rows without a label pass through
sampling_strategy: auto     # a name, a ratio such as 0.5, or final counts such as {1: 5000}
# skip_classes: [other]     # classes to leave as they are
# strata: [region]          # each of these groups keeps its share of a class
# id_col: payment_id        # identifies a row: faster on wide tables, and never a feature
# random_state: 0

# For random-under and easy-ensemble
# replacement: false

# For hard-negative, whose sampling_strategy is 0.1 by default, and which adds a weight in output_col
# score_col: old_score      # scores of an earlier model, instead of a pilot

# For random-under
# weighted: false           # add a weight in output_col that stands for the dropped rows

# For easy-ensemble
# n_subsets: 10             # by default as many as the majority fills
# subset_col: subset        # the name of the added column

# For random-over
# shrinkage: 1              # noise on the copies (ROSE), where 1 is the usual bandwidth

# For the methods that look at features
# feature_cols: [amount, age]  # by default every usable column
# exclude_cols: [comment]
# categorical_cols: [postcode] # codes that look like numbers
# weight_col: weight        # copied from the base row, and never a feature
# standardize: false        # measure distances in standard deviations

# For the methods that seek neighbours
# neighbors: exact          # or partition, which takes linear time, for a search among millions of rows

# For smote and its variants
k_neighbors: 5
# m_neighbors: 10           # for borderline-smote and svm-smote: the nearest rows that tell if a row is at the border
# kind: borderline-1        # or borderline-2, which also goes towards other classes
# out_step: 0.5             # for svm-smote: the farthest step away from a neighbour
# kmeans_estimator: 8       # for kmeans-smote: the number of clusters
# cluster_balance_threshold: auto  # the least share of a cluster's rows that the class must have
# density_exponent: auto    # the power of the mean distance in a cluster's sparsity
# provenance: false         # add synthetic, and with id_col also base_id and neighbor_id

# For adasyn, smote-enn, near-miss and the cleaning methods
# n_neighbors: 3            # the nearest rows that judge a row; 5 by default for adasyn, and 1 for condensing
# kind_sel: all             # for enn: keep a row if all of them share its class, or the mode
# max_iter: 100             # for repeated-enn: the most rounds
# allow_minority: false     # for all-knn: go on after a class has become smaller than the minority
# threshold_cleaning: 0.5   # for neighbourhood-cleaning: spare a class up to this multiple of the minority's size
# n_seeds_S: 1              # for condensed and one-sided: the random rows to start from
# version: 1                # for near-miss: 1, 2 or 3
# n_neighbors_ver3: 3       # for version 3: the rows that each minority row puts on the list

# For instance-hardness
# cv: 5                     # the number of folds

# For cluster-centroids
# voting: auto              # hard keeps each cluster's most central row, and soft its mean

# For class-weight, which keeps the rows and adds a weight, times any weight_col
# class_weight: balanced    # or weights such as {1: 20}
# cost_matrix: {0: {1: 1}, 1: {0: 20}}  # {true class: {predicted class: cost}}
# output_col: sample_weight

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
