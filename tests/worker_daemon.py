"""PySpark's daemon, from which Python workers are forked, without the costs that dwarf a task of a few rows.

The shared session and the cluster use it. The job that runs from an archive, and tests that start a local Spark of
their own, keep PySpark's.
"""

import gc
import sys
from importlib import import_module

if __name__ == "__main__":
    # Spark puts archives before the installed PySpark. They hold no bytecode, and 3.5 lists them anew for each task.
    for archive in [path for path in sys.path if path.endswith((".jar", "pyspark.zip", "-src.zip"))]:
        sys.path.remove(archive)
        sys.path_importer_cache.pop(archive, None)
    # What the daemon has imported, no worker has to.
    for module in ("pandas", "pyarrow", "sklearn.ensemble", "pyspark.worker"):
        import_module(module)
    gc.freeze()  # A worker collects garbage after each task, and would walk through all these modules.
    import_module("pyspark.daemon").manager()
