"""Taking paths and URIs apart, as text."""

import re
from urllib.parse import urlparse

_SCHEME_AND_HOST = re.compile(r"^[A-Za-z][\w+.-]*:(//[^/]*)?(?=/|$)")
"""Matches `s3a://bucket` in `s3a://bucket/key`, and `file:` in `file:/data`."""


def is_local(path: str) -> bool:
    """Return whether the path is a plain one or a `file:` URI."""
    return urlparse(path).scheme in ("", "file")


def without_scheme(path: str) -> str:
    """Return the path of a URI. A URL parser would cut it at a ? or #, which Hadoop takes as part of a name."""
    return _SCHEME_AND_HOST.sub("", path)


def contains(folder: str, path: str) -> bool:
    """Return whether `path` is `folder` or lies in it, at any depth. Both must be resolved."""
    folder_prefix = f"{folder.rstrip('/')}/".removeprefix("file:")
    return f"{path}/".removeprefix("file:").startswith(folder_prefix)
