"""Files that this process sees itself, through Python's own file functions."""

import glob
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from imbal_spark._io.storage.files import MovableFiles
from imbal_spark._io.storage.paths import without_scheme


class MountedFiles(MovableFiles):
    """Under Spark Connect, a plain path is one that the client and the server both see, such as a volume."""

    def resolve(self, path: str) -> str:
        return os.path.realpath(without_scheme(path))

    def matches(self, pattern: str) -> list[str]:
        path = without_scheme(pattern)
        if os.path.exists(path):
            return [self.resolve(path)]
        return [self.resolve(match) for match in sorted(glob.glob(path))]

    def exists(self, path: str) -> bool:
        return os.path.lexists(without_scheme(path))

    def rename(self, source: str, target: str) -> None:
        os.rename(source, target)

    def walk(self, folder: str) -> Iterator[tuple[str, float]]:
        if os.path.islink(folder) or not os.path.isdir(folder):
            yield "", os.lstat(folder).st_mtime
            return
        for child in sorted(os.listdir(folder)):
            for name, modified in self.walk(f"{folder}/{child}"):
                yield f"{child}/{name}".rstrip("/"), modified

    def copy_file(self, source: str, target: str) -> None:
        Path(target).parent.mkdir(parents=True, exist_ok=True)
        # Only the bytes are copied, because a mounted object store may refuse to set permissions and times.
        shutil.copyfile(source, target)

    def delete(self, path: str) -> None:
        if os.path.isdir(path):
            shutil.rmtree(path)
        else:
            Path(path).unlink(missing_ok=True)

    def write(self, path: str, content: bytes) -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(content)

    def read_texts(self, pattern: str) -> dict[str, str]:
        files = filter(os.path.isfile, glob.glob(without_scheme(pattern)))
        return {file: Path(file).read_text(encoding="utf-8", errors="replace") for file in files}

    def escape(self, path: str) -> str:
        return glob.escape(path)
