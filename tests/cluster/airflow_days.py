"""Runs the DAG in Airflow's own Python: once for each case in the JSON of the first argument."""

import json
import os
import sys
from datetime import datetime, timedelta
from pathlib import Path

from airflow.dag_processing.dagbag import DagBag

bag = DagBag(os.environ["AIRFLOW__CORE__DAGS_FOLDER"])
assert not bag.import_errors, bag.import_errors
dag = bag.dags["corate_nightly"]
dag.get_task("recommend").retry_delay = timedelta(0)

found = {}
for name, case in json.loads(sys.argv[1]).items():
    os.environ |= {f"AIRFLOW_VAR_CORATE_{key.upper()}": text for key, text in case["set"].items()}
    run = dag.test(logical_date=datetime.fromisoformat(case["day"]), run_conf=case.get("conf"))
    (instance,) = run.get_task_instances()
    found[name] = [str(instance.state), instance.try_number]
Path(sys.argv[2]).write_text(json.dumps(found))
