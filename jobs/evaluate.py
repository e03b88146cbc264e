"""spark-submit jobs/evaluate.py --ratings PATH --out DIR [--config FILE] [--set KEY=VALUE]..."""

import sys
from pathlib import Path

if __name__ == "__main__":
    if "__file__" in globals():  # a platform may run the text alone, with corate installed
        sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    from corate.cli import submit

    submit("evaluate")
