"""Run a command, and write its seconds, peak memory and exit status to a file. Usage: FILE COMMAND...

A process inherits its parent's peak memory, so this small one stands between the benchmark and each tool.
"""

import os
import sys
import time

began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
seconds, peak = time.perf_counter() - began, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
with open(sys.argv[1], "w") as report:  # noqa: PTH123
    print(seconds, peak, os.waitstatus_to_exitcode(status), file=report)
