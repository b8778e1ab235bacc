# A Databricks Asset Bundle: one job on serverless compute, which trains a model and scores a table with it.
# Give the variables with --var, and deploy it from this folder with the Databricks CLI.

bundle:
  name: imbal-spark

sync:
  paths: [..]

artifacts:
  wheel:
    type: whl
    path: ..
    build: python -m pip wheel --no-deps --wheel-dir dist .

variables:
  training_table:
    description: The labelled rows, as catalog.schema.name
  new_table:
    description: The rows to score
  scored_table:
    description: The table to write. Each run replaces its rows
  label_col:
    description: The class column
    default: label
  folder:
    description: A folder in a volume. Each run leaves its model and report in a new folder there

resources:
  jobs:
    train_and_score:
      name: imbal-spark train and score
      environments:
        - environment_key: default
          spec:
            environment_version: "4"
            dependencies: [../dist/*.whl]
      tasks:
        - task_key: train
          environment_key: default
          python_wheel_task:
            package_name: imbal_spark
            entry_point: imbal-spark
            parameters:
              - train
              - --input=table:${var.training_table}
              - --label-col=${var.label_col}
              - --output=${var.folder}/{{job.run_id}}
              - --scratch=${var.folder}/scratch
        - task_key: score
          depends_on:
            - task_key: train
          environment_key: default
          python_wheel_task:
            package_name: imbal_spark
            entry_point: imbal-spark
            parameters:
              - score
              - --input=table:${var.new_table}
              - --model=${var.folder}/{{job.run_id}}/model
              - --output=table:${var.scored_table}
              - --overwrite

targets:
  dev:
    default: true
    mode: development
