"""Making new rows from base rows and their neighbours.

Other packages call `synthetic_rows.make_synthetic_rows`, and pass a `noise.Noise` for smoothed copies.

| module | job |
| --- | --- |
| `interpolation` | array code: a value between two rows, as in SMOTE |
| `noise` | array code: a value around one row, as in ROSE |
| `outputs` | array code: the arrays in which new values leave a UDF |
| `dummies`, `find_dummies` | which columns stand for a category, and must be copied whole |
| `generator` | array code: what runs in the UDF, a batch of new rows at a time |
| `casts` | the SQL that gives new values their column's own type |
| `synthetic_rows` | the whole DataFrame of new rows |
"""
