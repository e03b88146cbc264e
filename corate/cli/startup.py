"""What a command that computes does first, in a process of its own."""

import gc
import logging

from corate.imports import hidden


def import_lightly() -> None:
    """Saves a small run a third of its time. Arrow looks for pandas once, and numba for SciPy's
    BLAS; each does without if it finds none."""
    gc.disable()  # or each of hundreds of collections would walk all that is imported so far
    with hidden("pandas", "scipy"):
        import pyarrow
        from numba.core.registry import cpu_target

        pyarrow.array([])
        cpu_target.target_context.refresh()
    import corate.job
    import corate.pipeline  # noqa: F401

    gc.freeze()
    gc.enable()


def announce_compiling() -> None:
    """Says once why this run is slow, if a kernel is not in the machine's cache."""
    from numba.core import event

    class Announcer(event.Listener):
        said = False

        def on_start(self, event: event.Event) -> None:
            if not self.said:
                self.said = True
                logging.getLogger(__name__).info("Compiling kernels. Later runs will load them.")

        def on_end(self, event: event.Event) -> None:
            pass

    event.register("numba:compile", Announcer())
