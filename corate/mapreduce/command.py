"""A MapReduce job as users start it: its flags, and the launch before its steps."""

import logging
import os
import sys
import tempfile
from pathlib import Path

from corate.errors import CorateError
from corate.mapreduce.job import RatingsJob


class Command(RatingsJob):
    """Tasks run this class too, so only the launch imports the launcher."""

    def configure_args(self) -> None:
        super().configure_args()
        add = self.arg_parser.add_argument
        add("--config", metavar="FILE", help="Settings in TOML, over those of conf/mapreduce.toml.")
        add("--set", metavar="KEY=VALUE", action="append", default=[], help="One setting.")

    def run_job(self) -> None:
        from corate.mapreduce.launcher import prepare

        try:
            with tempfile.TemporaryDirectory(prefix="corate-") as scratch:
                self.set_up_logging(self.options.quiet, self.options.verbose, sys.stderr)
                prepare(self, Path(scratch))
                logging.getLogger("mrjob").handlers.clear()  # mrjob is about to add its own
                super().run_job()
        except CorateError as error:
            print(f"Error: {error}", file=sys.stderr)
            sys.exit(error.exit_status)
        except BrokenPipeError:  # the output went to something like `head`
            os._exit(1)

    def _runner_class(self) -> type:
        from corate.mapreduce.launcher import OneTaskPerCore

        return OneTaskPerCore if self.options.runner == "local" else super()._runner_class()
