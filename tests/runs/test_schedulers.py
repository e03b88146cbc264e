import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_the_units_verify():
    units = sorted((ROOT / "conf" / "systemd").iterdir())
    done = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    assert (len(units), done.returncode) == (2, 0)
    assert "corate-nightly" not in done.stderr


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_the_timer_fires_on_the_night_when_summer_time_begins():
    timer = (ROOT / "conf" / "systemd" / "corate-nightly.timer").read_text()
    calendar = re.search("OnCalendar=(.+)", timer)[1]
    command = [
        shutil.which("systemd-analyze"),
        "calendar",
        "--base-time=2027-03-27 12:00",
        calendar,
    ]
    said = subprocess.check_output(command, env={"TZ": "Europe/Berlin"}, text=True)
    assert "Next elapse: Sun 2027-03-28" in said


@pytest.mark.skipif(not (ROOT / ".venv").is_dir(), reason="needs the checkout's own environment")
def test_the_crontab_line_reaches_the_job_with_cron_s_path(tmp_path):
    script = ROOT / "scripts" / "nightly.sh"
    flags = re.search(r"\* \* \* \S+nightly.sh (.+) >>", script.read_text())[1].split()
    (link := tmp_path / "nightly").symlink_to(script)
    done = subprocess.run(
        [link, *flags, "--set", "nightly.keep_day=1"],
        env={"PATH": "/usr/bin:/bin"},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2
    assert 'Did you mean "nightly.keep_days"' in done.stderr
