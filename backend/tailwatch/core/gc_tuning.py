"""Python's collector of cycles, set for programs that import a great deal."""

import atexit
import gc

# At Python's own threshold, a quarter of a start goes on walking modules that never die.
_OBJECTS_BETWEEN_COLLECTIONS = 10_000


def tune_garbage_collector() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # The last collection would take half a second to free what the exit frees anyway.
    atexit.register(gc.freeze)
