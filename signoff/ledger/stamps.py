"""Tell that a file has not changed, without reading it."""

import os


def file_stamp(path: str) -> str | None:
    """None if there is no such file. It holds the ctime, which unlike the mtime no ordinary call can set back."""
    try:
        status = os.stat(path)  # noqa: PTH116 - pathlib takes three times as long, over many thousand files
    except FileNotFoundError:
        return None
    return f"{status.st_ino:x}.{status.st_size:x}.{status.st_mtime_ns:x}.{status.st_ctime_ns:x}"
