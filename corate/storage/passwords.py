"""Keeps the passwords in URLs out of what is printed or saved."""

import re

# Up to the last @, since people paste passwords without escaping them; but a port is none.
_BEFORE_HOST = re.compile(r"(://[^\s:/]*:)(?!\d+/)[^\s\"]*@")
_PARAMETER = re.compile(r"((?:password|passwd|pwd)\s*=\s*)[^\s&\"]+", re.IGNORECASE)


def without_passwords(text: str) -> str:
    return _BEFORE_HOST.sub(r"\1***@", _PARAMETER.sub(r"\1***", text))
