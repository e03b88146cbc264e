"""Time corate export beside the fastest way to load the same lists into each target.

    python scripts/benchmarks/export.py RUN_FOLDER [--targets csv jsonl sqlite postgres]

The peers are DuckDB's COPY for files, and ADBC's bulk ingest, into a table with the same key, for
databases. Both sides start from the run's Parquet files and write reasons as JSON. Each is timed as
a process of its own, start-up included. "again" replaces the lists of the export before it; the
peer then replaces its rows in one transaction too. PostgreSQL is a new server on loopback, and its
processor time counts for the side that it serves.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

TARGETS = ("csv", "jsonl", "sqlite", "postgres")
_CREATE = """CREATE TABLE IF NOT EXISTS peer (
    "user" text NOT NULL, item text NOT NULL, rank integer NOT NULL, score float8,
    predicted_rating float8, support integer, source text, reasons text, corate_run text NOT NULL,
    PRIMARY KEY ("user", rank))"""


class Seconds(NamedTuple):
    wall: float
    processor: float


def peer(run: str, to: str) -> None:
    import duckdb

    reasons = "reasons" if to.endswith(".jsonl") else "to_json(reasons)::VARCHAR"
    lists = duckdb.read_parquet(f"{run}/recommendations/*.parquet").select(
        f"* REPLACE ({reasons} AS reasons), '{Path(run).name}' AS corate_run"
    )
    if "://" not in to:
        duckdb.execute("COPY lists TO ?", [to])
        return
    kind = to.partition(":")[0]
    driver = import_module(f"adbc_driver_{kind}.dbapi")
    with driver.connect(to.removeprefix("sqlite:///")) as connection, connection.cursor() as cursor:
        cursor.execute(_CREATE + " WITHOUT ROWID" * (kind == "sqlite"))
        cursor.execute("DELETE FROM peer")
        cursor.adbc_ingest("peer", lists.to_arrow_reader(100_000), mode="append")
        connection.commit()


def timed(command: list[str], server: int | None) -> Seconds:
    import psutil

    def processor() -> float:
        times = psutil.Process().cpu_times()
        used = times.children_user + times.children_system
        if server:
            time.sleep(0.2)  # until the server has collected the process that served the command
            times = psutil.Process(server).cpu_times()
            used += times.children_user + times.children_system
        return float(used)

    subprocess.run(["sync"], check=True)
    before, start = processor(), time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return Seconds(time.perf_counter() - start, processor() - before)


def compare(folder: Path, target: str) -> None:
    run = folder / "runs" / (folder / "LATEST").read_text().strip()
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        server = None
        urls = [f"{scratch}/{name}.{target}" for name in ("corate", "peer")]
        if target == "sqlite":
            urls = [f"sqlite:///{url}" for url in urls]
        if target == "postgres":
            from tests.export.servers import postgres

            started = stack.enter_context(postgres(durable=True))
            urls, server = [started.url] * 2, started.pid
        commands = (
            [sys.executable, "-m", "corate", "export", str(folder), "--to", urls[0]],
            [sys.executable, __file__, str(run), "--peer", urls[1]],
        )
        for label in (target, f"{target}, again"):
            ours, theirs = (timed(command, server) for command in commands)
            cells = [f"{a:.1f} | {b:.1f} | {a / b:.2f}" for a, b in zip(ours, theirs, strict=True)]
            print(f"| {label} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=TARGETS)
    parser.add_argument("--peer", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peer:
        peer(str(options.folder), options.peer)
        return
    sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
    print("| Target | corate, s | peer, s | ratio | corate, CPU s | peer, CPU s | ratio |")
    print("| --- " * 7 + "|")
    for target in options.targets:
        compare(options.folder, target)


if __name__ == "__main__":
    main()
