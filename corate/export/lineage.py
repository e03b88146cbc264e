"""Whether the run that a target holds was published in a folder.

A target knows nothing but the run's id, so a folder may be moved, or reached by another URL.
"""

from corate.runs import store
from corate.storage.folder import Folder


def comes_from(folder: Folder, edition: str) -> bool:
    # Runs are read before the record of pruned ones, which is written before they go.
    if edition.startswith(tuple(store.ids_in(folder, "runs"))):
        return True
    previous = {run.id: run.manifest["previous"] for run in store.all_runs(folder)}
    previous |= store.pruned(folder)
    # Version 0.1.0 pruned without a record, as someone who deletes a run does. What is left is a
    # run whose predecessor is unknown, and any id before that may have been the folder's.
    unrecorded = {run_id for run_id in previous.values() if run_id and run_id not in previous}
    known = (*previous, *unrecorded, *store.rolled_back(folder))
    return edition.startswith(known) or any(edition < run_id for run_id in unrecorded)
