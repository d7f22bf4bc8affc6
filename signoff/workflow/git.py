"""What a project asks of git. Plumbing commands only, which no setting and no state of the index can sway."""

import os
import shutil
from collections.abc import Iterator, Mapping
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING

from signoff.errors import SignoffError

if TYPE_CHECKING:
    import git

# Replacements and grafts would let a clone show another history than its commits have.
_ENVIRONMENT = {"GIT_NO_REPLACE_OBJECTS": "1", "GIT_GRAFT_FILE": os.devnull, "GIT_LITERAL_PATHSPECS": "1"}


class Git:
    def __init__(self, root: Path, environment: Mapping[str, str]) -> None:
        self.root = root
        self.environment = {**environment, **_ENVIRONMENT}

    def is_repository(self) -> bool:
        return not self._try("rev-parse", "--git-dir")[0]

    def init(self) -> None:
        self._run("init", "--quiet")

    def head(self) -> str | None:
        return self.position()[0]

    def position(self) -> tuple[str | None, bool]:
        """HEAD, if there is a commit yet, and whether the clone is shallow."""
        shallow, *head = self._run("rev-parse", "--is-shallow-repository", "--revs-only", "HEAD").split()
        return next(iter(head), None), shallow == "true"

    def prefix(self) -> str:
        """The project's folder within the repository: empty, or ending in a slash."""
        return self._run("rev-parse", "--show-prefix")

    def blobs(self, commit: str, *paths: str) -> dict[str, str]:
        """By path from the project's root, the id of each file that the commit holds at or under those paths."""
        lines = (line.partition("\t") for line in self._run("ls-tree", "-rz", commit, "--", *paths).split("\0") if line)
        return {path: details.split()[2] for details, _, path in lines}

    def is_ancestor(self, earlier: str, later: str) -> bool:
        return not self._try("merge-base", "--is-ancestor", earlier, later)[0]

    def history(self, folder: str, commit: str, since: str | None) -> list[tuple[str, bytes]]:
        """Name and content of each JSON file that the folder has held, in any ancestor of `commit` after `since`."""
        span = [commit, f"^{since}"] if since else [commit]
        listed = self._run("rev-list", "--objects", "--full-history", "--sparse", *span, "--", folder).split("\n")
        files = {name: path for name, _, path in (line.partition(" ") for line in listed) if path.endswith(".json")}
        return [(files[name], content) for name, _, content in self.objects(*files)]

    def objects(self, *names: str) -> Iterator[tuple[str, str, bytes]]:
        """Id, type and content of each. Not by GitPython's reader, which knows only SHA-1 repositories."""
        if not names:
            return
        with TemporaryFile() as asked:
            asked.write(b"".join(os.fsencode(name) + b"\n" for name in names))
            asked.seek(0)
            options = {"istream": asked, "stdout_as_string": False, "strip_newline_in_stdout": False}
            answers = BytesIO(self._session().cat_file("--batch", with_exceptions=False, **options))
        for name in names:
            header = answers.readline().decode(errors="replace").split()
            if len(header) != 3 or not header[2].isdigit():
                raise SignoffError(f"git cannot read its object {name}", "Run `git fsck`.", place=str(self.root))
            yield header[0], header[1], answers.read(int(header[2]) + 1)[:-1]

    def commit(self, message: str, *paths: Path) -> None:
        """Commit the project's changes at those paths, or all of them. Whatever else is staged stays so."""
        names = [str(path) for path in paths] or ["."]
        self._run("add", "--all", "--", *names)
        if self._run("status", "--porcelain", "--", *names):
            self._run("commit", "--quiet", "--message", message, "--", *names)

    def _try(self, *arguments: str) -> tuple[int, str, str]:
        """Its exit status, output and errors."""
        return self._session().execute(["git", *arguments], with_extended_output=True, with_exceptions=False)

    def _run(self, *arguments: str) -> str:
        status, output, errors = self._try(*arguments)
        if "not a git repository" in errors:
            raise SignoffError("the project is in no git repository", "Run `git init` there.", place=str(self.root))
        if status:
            raise SignoffError(f"`git {arguments[0]}` failed", "Git says:", place=str(self.root), detail=errors)
        return output

    def _session(self) -> "git.Git":
        if not shutil.which("git"):
            raise SignoffError("git is not installed", "Install it: approvals and checkpoints are kept in git.")
        import git

        session = git.Git(self.root)
        session.update_environment(**self.environment)
        return session
