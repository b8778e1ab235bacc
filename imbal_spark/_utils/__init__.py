"""Helpers that belong to no one subject. Any package may use their public names.

- `params`: declaring and checking parameters (`Params`, `param`).
- `public_api`: the decorator of public classes and functions (`public_api`).
- `limits`: every size limit, read as `limits.NAME`.
- `arrays`: array types, runs of items, batching and keyed random numbers.
- `text`: the wording of messages.
- `html` and `charts`: the parts of a report.
"""
