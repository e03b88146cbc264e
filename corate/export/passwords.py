"""Passwords in the URLs of servers."""

import re
from urllib.parse import unquote


def split_passwords(url: str) -> tuple[str, dict[str, str]]:
    """Take passwords out before a driver sees the URL: libpq quotes whatever it cannot parse."""
    secrets = {}
    while found := re.search(r"(?<=[?&])((?:ssl)?password)=([^&]*)&?", url, re.IGNORECASE):
        secrets[found[1].lower()] = unquote(found[2])
        url = (url[: found.start()] + url[found.end() :]).rstrip("?&")
    # To the last @, as passwords get pasted unescaped; but not from a port to an @ in the options.
    if found := re.match(r"(\w+://[^:/]*):(?!\d+/[^?@]*\?)(.*)@", url, re.DOTALL):
        secrets["password"] = unquote(found[2])
        url = f"{found[1]}@{url[found.end() :]}"
    return url, secrets
