"""The data behind the tests' runs, and ways to read a report."""

import json
import random
import re
import shutil
from pathlib import Path

from corate.report import write_report

# Every user's id holds this, so one search finds any of them.
MARK = "zq7"
CHINESE = "霸王别姬"
MARKUP = [
    "</script><script>window.hacked=1</script>",
    "<img src=x onerror=window.hacked=1>",
    "<b>bold</b> &amp; <!--",
    '<a href="#x">link</a>',
]
TITLES = {f"i{n:02}": title for n, title in enumerate([*MARKUP, CHINESE])}
TITLES |= {f"i{n:02}": f"Film {n}" for n in range(len(TITLES), 24)}
USERS = [f"<i>{MARK}</i>", f"张伟{MARK}", *(f"{MARK}-{n:02}" for n in range(22))]
SEGMENTS = ["France", "<i>Peru</i>"]
# Only the last user has these, so the pair is a piece of one history.
RARE = {"r1": "Rare one", "r2": "Rare two"}


def ratings():
    rng = random.Random(0)
    rated = {
        (user, item): rng.randint(1, 5)
        for user in USERS
        for place, item in enumerate(TITLES)
        if place < 5 or rng.random() < 0.35
    }
    return rated | {(USERS[-1], item): 5 for item in RARE}


def copied(folder, tmp_path):
    return Path(shutil.copytree(folder, tmp_path / folder.name))


def edit(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


class Report:
    def __init__(self, folder, include_users=False):
        self.path = Path(write_report(folder, include_users))
        self.html = self.path.read_text(encoding="utf-8")
        self.data = json.loads(re.search(r'application/json">(.*?)</script>', self.html)[1])
        body = self.html[self.html.index("<body>") : self.html.index("<script")]
        self.text = " ".join(re.sub("<[^>]*>", " ", body).replace("&#39;", "'").split())
