"""Paths that contain pattern characters. Spark's file readers take every path as a glob pattern; its writers do not."""

import re


def escape_glob(path: str) -> str:
    """The glob pattern that matches this path and no other."""
    return re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", path)
