"""`corate rollback`: publish the run before the published one."""

import shlex

from corate.cli.options import Folder


def rollback(folder: Folder) -> None:
    """Withdraw the published run, and publish the one before it."""
    from corate.runs import outcome, store

    opened = store.open_folder(folder)
    withdrawn, restored = store.roll_back(opened)
    print(f"Rolled back run {withdrawn.id}. Run {restored.id} is published again.")
    if restored.withheld:
        print("Users, items and pairs that newer rules bar stay out of it.")
    print("Exports keep their lists until the next nightly run, or until you run:")
    exports = outcome.last_outcome(opened).get("export_options") or ["--to", "URL_OR_FILE"]
    print("  " + shlex.join(["corate", "export", str(opened), *exports]))
    outcome.write_metrics(opened)
