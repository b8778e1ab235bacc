# imbal-spark evaluate --config conf/evaluate.yaml
# Each key is also a flag (label_col is --label-col), which overrides this file.

input: data/scored.parquet  # a file, a folder, a pattern with wildcards, or table:NAME
# input_format: csv         # any Spark format; by default the files tell
# input_options: {}         # options of Spark's reader
output: out/evaluation      # a folder for metrics.json and report.html; without it the result is only printed
# overwrite: false          # replace an output that exists, once the new one is whole

label_col: fraud            # rows without a label are left out
score_col: probability      # a number, or an array or ML vector of two probabilities
# pos_label: 1              # by default 1, true, or else the rarer class
# weight_col: weight
# amount_col: amount        # what each positive row is worth
# threshold: 0.5            # reported beside the best threshold

# What the threshold is best by: f1, fbeta, precision, recall, specificity, accuracy,
# balanced_accuracy, g_mean, mcc or cost
metric: f1
# beta: 2                   # for fbeta

# Limits on the threshold
# min_recall: 0.8
# min_precision: 0.5
# max_alert_rate: 0.01
# max_alerts: 500
# per: day                  # hour, day, week or month: max_alerts then limits the mean in such a period

# Figures by period and by group
# time_col: paid_at         # timestamps or dates; per needs it
# entity_col: card          # with per, also measure the top max_alerts cards of each period
# by: region                # a column whose groups are each measured; or hour, day, week or month

# For the metric cost
# cost_fp: 1                # a false alarm
# cost_fn: 20               # a miss; with amount_col, a factor on its amount
# cost_alert: 5             # reviewing an alert, right or wrong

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
