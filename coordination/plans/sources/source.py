"""What a source of either kind offers to a snapshot."""

from collections.abc import Callable
from dataclasses import dataclass, field

from coordination.rules import limits
from coordination.rules.cells import check_path
from coordination.rules.text import quote

ADVICE = "Leave files out with the source's exclude."


@dataclass
class Source:
    """Files by path, listed before any is read, so that a source over a limit is refused at once."""

    load: Callable[[str], bytes]  # from a path to its bytes
    executable: dict[str, bool] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)  # their targets, wherever those lead
    ignore: list[str] = field(default_factory=list)
    left_out: dict[str, list[str]] = field(default_factory=dict)  # paths, by what they are
    passed_over: list[str] = field(default_factory=list)  # for a job that 0.1.0 began
    warnings: list[str] = field(default_factory=list)
    commit: str = ""
    prefix: str = ""
    size: int = 0
    _sizes: dict[str, int] = field(default_factory=dict)  # a file is added again once it is converted

    def add(self, path: str, size: int, executable: bool = False, link: str = "") -> None:
        try:
            check_path(path)
        except ValueError as error:
            return self.leave_out(path, f"Files where {error}")
        if size > limits.FILE_BYTES:
            raise ValueError(
                f"{quote(path)} is over the limit of {limits.FILE_BYTES // limits.MB} MB a file. {ADVICE}"
            )
        if link:
            self.links[path] = link
        else:
            self.executable[path] = executable
        self.size += size - self._sizes.get(path, 0)
        self._sizes[path] = size
        if len(self._sizes) > limits.SNAPSHOT_FILES:
            raise ValueError(f"The source is over the limit of {limits.SNAPSHOT_FILES:,} files. {ADVICE}")
        if self.size > limits.SNAPSHOT_BYTES:
            raise ValueError(
                f"The source is over the limit of {limits.SNAPSHOT_BYTES / 1024**3:g} GB. {ADVICE}"
            )
        return None

    def leave_out(self, path: str, what: str) -> None:
        self.left_out.setdefault(what, []).append(path)
