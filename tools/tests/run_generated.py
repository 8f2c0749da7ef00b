"""Calls the code that llvm-exegesis generated for its subprocess mode, with no perf counter.

usage: run_generated.py CODE-FILE ADDRESS TABLE-DESCRIPTOR

That code unmaps the rest of this process, so glibc's rseq must be off. It exits with status 0.
"""

import ctypes
import mmap
import os
import resource
import sys

MAP_FIXED_NOREPLACE = 0x100000

path, address, table = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
size = os.path.getsize(path)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

c_mmap = ctypes.CFUNCTYPE(ctypes.c_long, *[ctypes.c_long] * 6)(("mmap", ctypes.CDLL(None)))
code = c_mmap(address, size, mmap.PROT_READ | mmap.PROT_EXEC,
              mmap.MAP_PRIVATE | (MAP_FIXED_NOREPLACE if address else 0),
              os.open(path, os.O_RDONLY), 0)
if code == -1:
    sys.exit(f"cannot map the code at {address:#x}")
ctypes.CFUNCTYPE(None, ctypes.c_size_t, ctypes.c_int)(code)(size, table)
sys.exit("the generated code returned")
