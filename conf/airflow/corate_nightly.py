"""The nightly run as an Airflow 3 DAG. Copy it to the DAGs folder, and set these Variables:

| Variable | Holds |
| --- | --- |
| `corate_ratings`, `corate_out` | the paths for `--ratings` and `--out` |
| `corate_export_to` | optional: the target for `--export-to` |
| `corate_command` | optional: the command, with further flags; `corate nightly` by default |

A run learns from nothing after its own day. A backfill, or a manual run for a past day, writes to
`backfill/DAY` in the folder and exports nothing, unless it is given `{"replace_lists": true}`.
"""

import shlex
import subprocess
from datetime import UTC, date, datetime, timedelta
from typing import Any

from airflow.sdk import Variable, dag, task
from airflow.sdk.exceptions import AirflowFailException
from airflow.timetables.interval import CronDataIntervalTimetable

WOULD_FAIL_AGAIN = {2: "The input or the settings are wrong", 3: "A check refused the run"}


def flags(day: date, is_past: bool, replace_lists: bool) -> list[str]:
    out, export_to = Variable.get("corate_out"), Variable.get("corate_export_to", "")
    if is_past and not replace_lists:
        out, export_to = f"{out.rstrip('/')}/backfill/{day}", ""
    chosen = [f"--ratings={Variable.get('corate_ratings')}", f"--out={out}"]
    chosen += [f"--set=input.until={day}"]
    chosen += ["--set=nightly.max_input_age_hours=0"] * is_past
    chosen += [f"--export-to={export_to}"] * bool(export_to)
    return chosen + ["--force"] * replace_lists


def run_logged(command: list[str]) -> int:
    """Airflow's own hook would log the command, and with it a password in the export's URL."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        try:
            for line in process.stdout or ():
                print(line.decode(errors="replace"), end="")
            return process.wait()
        finally:
            process.terminate()  # after a timeout


@dag(
    # The run of a day starts at 02:30 UTC on the day after.
    schedule=CronDataIntervalTimetable("30 2 * * *", "UTC"),
    start_date=datetime(2020, 1, 1, tzinfo=UTC),
    catchup=False,
    max_active_runs=1,
    params={"replace_lists": False},
    doc_md=__doc__,
)
def corate_nightly() -> None:
    @task(retries=2, retry_delay=timedelta(minutes=15), execution_timeout=timedelta(hours=20))
    def recommend(**context: Any) -> None:
        run, today = context["dag_run"], datetime.now(UTC).date()
        day = run.logical_date.date() if run.logical_date else today
        is_past = run.run_type == "backfill" or (
            run.run_type != "scheduled" and day < today - timedelta(days=1)
        )
        command = shlex.split(Variable.get("corate_command", "corate nightly"))
        command += flags(day, is_past, context["params"]["replace_lists"])
        status = run_logged(command)
        if status in WOULD_FAIL_AGAIN:
            raise AirflowFailException(f"{WOULD_FAIL_AGAIN[status]}: see the log above.")
        if status:
            raise RuntimeError(f"corate ended with status {status}.")

    recommend()


corate_nightly()
