"""File systems and catalogs behind one interface, `base.Storage`.

- `lookup`: `storage_of` and `files_of` choose the implementation for a path. Start here.
- `files`: what every file system offers, and what those offer that can also move and delete.
- `hadoop_files`: any path on classic Spark.
- `mounted_files`: a plain path under Spark Connect.
- `server_files`: a URI under Spark Connect, where nothing can be moved or deleted.
- `paths`: taking paths and URIs apart.
- `tables`: catalog tables, and their names in SQL.
"""
