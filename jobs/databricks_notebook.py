# Databricks notebook source
# MAGIC %md
# MAGIC # Imbalanced learning with imbal-spark
# MAGIC
# MAGIC Install the package's wheel first, without the `spark` extra: attach it to the compute, or add it to the
# MAGIC notebook's environment. Then name a table and its class column, or leave `table` blank to use generated rows.

# COMMAND ----------

dbutils.widgets.text("table", "", "Table")
dbutils.widgets.text("label_col", "label", "Class column")
dbutils.widgets.text("model_path", "", "New folder for the model")

# COMMAND ----------

import imbal_spark as im

table = dbutils.widgets.get("table")
label_col = dbutils.widgets.get("label_col")

if table:
    df = spark.read.table(table)
else:
    generated = im.make_classification(spark, 20_000)
    df = generated.withColumnRenamed("label", label_col)
display(im.class_counts(df, label_col))

# COMMAND ----------

# MAGIC %md
# MAGIC ## Split first
# MAGIC One part trains, one picks the threshold, and one is reported on. If the rows have a time or a customer, pass
# MAGIC `time_col` or `group_col`.

# COMMAND ----------

train, test = im.train_test_split(df, label_col, test_size=0.2)
train, valid = im.train_test_split(train, label_col, test_size=0.25)

# COMMAND ----------

# MAGIC %md
# MAGIC ## Balanced rows, for a model of your own
# MAGIC Resample the training rows only. To cross-validate, put the sampler in an `imbal_spark.ml.Pipeline`.

# COMMAND ----------

balanced, plan = im.SMOTE(label_col=label_col).resample(train)
display(plan)

# COMMAND ----------

# MAGIC %md
# MAGIC ## A calibrated model, its threshold and its report

# COMMAND ----------

model = im.BalancedBaggingClassifier(label_col=label_col).fit(train)
tuning = im.evaluate(model.transform(valid), label_col)
model = model.with_threshold(tuning.best_threshold("f1").threshold)
result = im.evaluate(model.transform(test), label_col)
displayHTML(im.Report(result, model=model, tuning=tuning).html())

# COMMAND ----------

model_path = dbutils.widgets.get("model_path")
if model_path:
    model.save(model_path)
