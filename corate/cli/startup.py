"""What a command that computes does first, in a process of its own."""

import logging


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
