# imbal-spark score --config conf/score.yaml
# Each key is also a flag (input_format is --input-format), which overrides this file.

input: data/new.parquet     # needs the model's features, and no label
# input_format: csv         # any Spark format; by default the files tell
# input_options: {}         # options of Spark's reader
output: out/scored          # a folder, or table:NAME
# output_format: csv        # any Spark format; by default the ending tells, or else parquet
# output_options: {}        # options of Spark's writer
# escape_formulas: true     # CSV: put an apostrophe before text that a spreadsheet would run
# overwrite: false          # replace an output that exists, once the new one is whole

model: out/fraud/model
# threshold: 0.3            # instead of the model's threshold or costs
# reasons: 3                # give each alert this many reasons
# check_feed: true          # stop if a feature is now mostly empty or unseen
# probability_col: probability
# prediction_col: prediction
# reasons_col: reasons
# allow_pickle: false       # loading a pickled model can run any code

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
