import ctypes
import platform

M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_MAX = -1, -2, -4  # from glibc's malloc.h
MIB = 2**20


def keep_freed_memory() -> None:
    """glibc hands a step's activations back to the kernel and faults them in again at the next step."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_MAX, 0)
        mallopt(M_TRIM_THRESHOLD, 256 * MIB)
        mallopt(M_TOP_PAD, 64 * MIB)
