"""spark-submit [Spark's options] jobs/compare_job.py [the flags of imbal-spark compare]"""

import sys

from imbal_spark.cli.main import main

if __name__ == "__main__":
    main(["compare", *sys.argv[1:]])
