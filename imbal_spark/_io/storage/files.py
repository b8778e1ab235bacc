"""The interfaces of file systems: `Files` can be read and written, and `MovableFiles` also moved and deleted."""

from abc import abstractmethod
from collections.abc import Iterator

from imbal_spark._io.storage.base import Storage
from imbal_spark._spark.failures import SPARK_ERRORS
from imbal_spark._spark.globs import escape_glob

FILE_ERRORS: tuple[type[Exception], ...] = (OSError, *SPARK_ERRORS)
"""What a failed operation raises, whether Python or the JVM carried it out."""


class Files(Storage):
    """Any file system that Spark reaches."""

    @abstractmethod
    def write(self, path: str, content: bytes) -> None:
        """Write a small file, and create the folders above it."""

    @abstractmethod
    def read_texts(self, pattern: str) -> dict[str, str]:
        """Return the text of each small file that the pattern matches, by its path."""

    def write_as_part(self, folder: str, content: bytes) -> None:
        """Write a folder with one part file, as Spark would."""
        self.write(f"{folder}/part-00000", content)

    def escape(self, path: str) -> str:
        """Return the pattern that matches this path alone."""
        return escape_glob(path)

    def data_locations(self, path: str) -> list[str]:
        return []

    def recorded_format(self, path: str) -> str | None:
        return "delta" if self.exists(f"{path}/_delta_log") else None


class MovableFiles(Files):
    """A file system that is reached by an API of its own, so that its files can be listed, moved and deleted."""

    @abstractmethod
    def walk(self, folder: str) -> Iterator[tuple[str, float]]:
        """Yield the relative path and the modification time of each file at any depth, hidden or not.

        If `folder` is itself a file, it is yielded with the relative path "".
        """

    @abstractmethod
    def rename(self, source: str, target: str) -> None:
        """Rename a folder, or raise one of `FILE_ERRORS`."""

    @abstractmethod
    def copy_file(self, source: str, target: str) -> None:
        """Copy one file, and create the folders above the target."""

    @abstractmethod
    def delete(self, path: str) -> None:
        """Delete a file or a whole folder, if it exists."""

    def move(self, source: str, target: str) -> None:
        """Move a folder to a free path, by copying where it cannot be renamed. A failure loses no file."""
        try:
            self.rename(source, target)
        except FILE_ERRORS:
            # What lies at the target is another job's result, or the part of this folder that an object store has
            # moved already. A failed copy would delete it.
            if self.exists(target):
                raise
            self._copy_folder(source, target)
            self.delete(source)

    def _copy_folder(self, source: str, target: str) -> None:
        names = [name for name, _ in self.walk(source)]
        # Readers take _SUCCESS to mean that the folder is complete, so it is copied last.
        names.sort(key=lambda name: name.endswith("_SUCCESS"))
        try:
            for name in names:
                self.copy_file(f"{source}/{name}", f"{target}/{name}")
        except BaseException:
            self.delete(target)
            raise
