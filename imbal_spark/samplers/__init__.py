"""Samplers: one file a method, over one base class.

| module | job |
| --- | --- |
| `base` | `resample`, written once: it checks and counts the input, calls the method, and marks the result |
| `request` | the counted input that a method is given, and the plan that users get back |
| `targets` | array code: from `sampling_strategy` to target counts |
| `distance` | what methods that look at features or measure distances share |
| `over/`, `under/`, `compose/`, `class_weighter` | the methods |
| `names` | the methods by the names that jobs take |

A function that a method gives to a pool of blocks is a nested function or a lambda. Those are pickled by value, so an
executor never imports this package, nor pyspark.ml with it.
"""
