"""The command line, `imbal-spark JOB`. A job reads its input, calls the library, and writes the result.

- `main`: the entry point, which parses the arguments, runs the job and prints its result or its one error.
- `config`: flags, `--set` and the YAML file, all derived from the `Params` classes that a job lists.
- `jobs/`: one module for each job.
- `methods`: the scikit-learn estimator that a job's settings name, and which settings each method takes.
- `pickles`: the consent to save or load a pickle.
- `roles`: how to read a CSV file so that its columns match a model's, or those of another input.
- `session`: the Spark session, and Spark's failures as one message.
- `launch`: starting Spark, where the job is not given a session.
- `logs`: progress and notes on standard error.
- `training_output` and `tracking`: writing a trained model with its report, and logging it to MLflow.

Others may use only `main.main`.
"""
