"""Every size limit, with its reason.

Three kinds stand here: sizes past which input is refused, sizes that bound what the driver or a task holds, and sizes
at which a small route gives way to a large one. Both routes give the same result, and tests lower a limit to take the
large one, so read a limit as `limits.NAME` where it is used. Batch sizes that only tune speed stay beside their code.

A "value" is one number of one row. As a double it takes 8 bytes. Memory limits are set for a driver and a Python worker
of 1 GiB each, which is what serverless compute gives a UDF.
"""

# Input that is refused

MAX_CLASSES = 10_000
"""A column with more different values is a measurement or an id, which was named as the label by mistake."""

MAX_CLASS_GROUPS = 5_000_000
"""Pairs of a class and a stratum. The driver collects a row for each, which takes about 2 GiB for a million strata."""

MAX_OUTPUT_ROWS = 10**11
"""A sampler that is asked for more was given a wrong count. Such a job would run for days before it failed."""

MAX_CONFUSION_CELLS = 1_000_000
"""Different pairs of a label and a prediction. The driver collects a row for each."""

MAX_EVALUATED_GROUPS = 200_000
"""The driver collects a row for each, in about 100 MB. A column with more values is an id or a measurement."""

MAX_MODEL_COLUMNS = 20_000
"""Columns of a model's feature matrix. At this width a member holds only 800 rows (see `MEMBER_VALUES`)."""

MAX_MODEL_CLASSES = 1000
"""A member fits an estimator for each class. A label with more classes is likely a code that was named by mistake."""

MAX_FEATURE_MAGNITUDE = 1e150
"""Distances are sums of squares, which would overflow a double for values much larger than this."""

MAX_CSV_CELL_CHARACTERS = 1 << 24
"""A longer cell comes from a quote that is never closed, which would otherwise take the rest of the file in."""

# What a model sees

MAX_ONE_HOT_LEVELS = 16
"""A category with more levels is replaced by its target statistics. Trees learn little from a long run of flags."""

MAX_VECTOR_POSITIONS = 2048
"""The most used positions of a vector that is made dense. A member then still holds about 8,000 rows."""

MAX_SPARSE_POSITIONS = 1 << 20
"""The same for a vector that stays sparse. A linear member has a coefficient for each: 8 MB."""

MEMBER_VALUES = 16_000_000
"""The rows of one member, which one task fits: 128 MB, of which pandas and scikit-learn make several copies."""

# What travels to tasks

CLOSURE_VALUES = 12_000_000
"""Feature values in a UDF's closure on classic Spark: 96 MB, which Spark broadcasts by itself."""

CONNECT_CLOSURE_BYTES = 8 << 20
"""Connect sends a closure in the plan at every action. 5 MB adds 0.25 s to each, and 50 MB exhausts a small server."""

CONNECT_CLOSURE_VALUES = 1_000_000
"""Feature values in a closure under Connect: about `CONNECT_CLOSURE_BYTES`."""

POOL_HISTORY_BYTES = 64 << 20
"""Changes that a pool keeps to rebuild lost blocks. They go in one plan, and Connect refuses a message of 128 MiB."""

BROADCAST_LOOKUP_ROWS = 300_000
"""Rows of a driver's table of longs that is broadcast for a join: a few columns stay near Spark's own 10 MB limit."""

BROADCAST_PARENT_ROWS = 200_000
"""Parent rows that are broadcast to the synthetic rows. Fewer than for a lookup, as they hold the user's columns."""

# What the driver holds

DRIVER_AGGREGATION_ROWS = 250_000
"""Narrow rows that are aggregated on the driver. Collecting so few is quicker than a shuffle and Python workers."""

DRIVER_SELECTION_KEYS = 4_000_000
"""Keys near the cuts that one pass of exact selection collects. Each comes with two more longs: about 100 MB."""

DRIVER_SCORES = 1_000_000
"""Distinct scores of positives. They go to every task in a closure, so this is `CONNECT_CLOSURE_VALUES` again."""

DRIVER_CURVE_POINTS = 200_000
"""Points that are kept of a curve with more scores than that: far more than a plot shows, in about 15 MB."""

DRIVER_SEARCH_SECONDS = 1.0
"""Rows that the driver holds are searched there if that takes no longer than sending them to the executors would."""

MODEL_SAMPLE_VALUES = 1_000_000
"""The sample that a sampler fits a classifier or a clustering to. A model that keeps its rows still fits a closure."""

CELL_SAMPLE_ROWS = 50_000
"""The usual sample that cells are fitted to. In an exact search every query is compared with it too."""

MAX_CELL_SAMPLE_VALUES = 12_000_000
"""The largest such sample: 96 MB. With 20 features it serves 37,500 cells, and more rows make the cells larger."""

CLASS_METRIC_SAMPLE_VALUES = 4_000_000
"""The sample that SMOTE fits its metrics to, over all classes: 32 MB. Changing it changes seeded rows."""

TABLE_METRIC_SAMPLE_VALUES = 1_000_000
"""The same for a search across classes, which needs one metric. It fits a closure under Connect."""

LISTED_REPEATED_HASHES = 250_000
"""Repeated row hashes that a plan lists, within `BROADCAST_LOOKUP_ROWS`. With more, every row is shuffled."""

LISTED_COPY_SETS = 300_000
"""Sets of repeated rows that the search for copies judges one by one. That many keys can still be broadcast."""

LEAK_SAMPLE_ROWS = 10_000
"""Rows of each class on which the driver fits a small tree for every column, to find one that gives the label away."""

LEAK_SEARCH_LEVELS = 100
"""The commonest levels of a category that this search tells apart. Each is a dense column of its sample."""

LEAK_SAMPLE_VALUES = 4_000_000
"""That sample in all, so that a wide table gives fewer rows: 32 MB."""

REFERENCE_SAMPLE_ROWS = 10_000
"""Rows that the driver gets to place the bins of a model's reference. Each decile then rests on a thousand."""

REFERENCE_SAMPLE_VALUES = 4_000_000
"""Wide rows make that sample smaller, so that it takes 32 MB at most."""

LEVEL_COUNT_VALUES = 12_000_000
"""Counts of a class in a level and a block, for all target statistics. With two classes that is a million levels in
five folds, which take about 150 MB in each task. Beyond it, the rarest levels count as unseen."""

# What a task holds

SEARCH_BLOCK_VALUES = 2_000_000
"""A block of rows in a neighbour search: 16 MB. Spark holds it as one row, in several copies, and with blocks twice as
large an executor of 1 GB runs out of heap."""

SEARCH_BLOCK_ROWS = 100_000
"""The same for narrow rows, whose lists of neighbours take more memory than their features."""

SEARCH_TASK_SECONDS = 20
"""A task's share of a search: long against the start of a task, and short enough to repeat after a failure."""

MAX_ROW_COPIES = 32
"""How often the exact block join sends a row as a query, on average, and as a reference row. It bounds the shuffle."""

PARENT_BATCH_VALUES = 2_000_000
"""Base rows and their neighbours that a task holds at a time to generate rows: 16 MB."""

CURVE_SEGMENT_ROWS = 1_000_000
"""Scores in one segment of a curve that stays on the executors. A task builds about twenty arrays of this length."""

# When to take a shortcut

CSV_SAMPLING_ROWS = 50_000
"""From this many rows on, a sample speeds up finding a CSV file's types. Below, it costs more time than it saves."""

# neighbors="partition". Changing one of these changes seeded rows.

PARTITION_ROWS = 5000
"""A cell. Smaller ones would find more neighbours for as many pairs, but each visit has a cost of its own."""

MAX_PROBED_CELLS = 4
"""The most cells that a row's neighbours are sought in. Time and shuffle grow with them, and real tables need three."""

EXACT_PARTNERS = 20_000
"""A search stays exact if one side has no more rows than this, in each stratum. That takes linear time too."""

# When to warn

LONG_SEARCH_SECONDS = 600
"""Before an exact search that may take longer, the log gives an estimate and names the linear mode."""
