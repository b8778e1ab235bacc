"""Results as one HTML page, which has no script and loads nothing, so that it opens offline.

- `document` is the frame that all pages share, with the styles of `style.css`.
- `page` has `Report`, on one evaluation. Its sections are written by `decision`, `operating_points`, `breakdown`,
  `importances`, `areas` and `data`, and by `classes` for more than two classes.
- `comparison` has `ComparisonReport`, on the result of `compare`.
- `formatting` writes figures.

Other packages may use `page.Report` and `comparison.ComparisonReport`.
"""
