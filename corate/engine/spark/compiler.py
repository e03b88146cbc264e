"""Switching a running JVM's optimising compiler off and on.

While the JVM only copies blocks, that compiler takes a tenth of the processor and gains nothing.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

from py4j.protocol import Py4JError


def compile_lightly(gateway: Any, scratch: Path) -> bool:
    """False for a Java that has no diagnostic commands."""
    directives = scratch / "directives.json"
    directives.write_text('[{match: "*.*", c2: {Exclude: true}}]')
    with suppress(Py4JError):
        return "added" in diagnose(gateway, "compilerDirectivesAdd", str(directives))
    return False


def compile_fully(gateway: Any) -> None:
    diagnose(gateway, "compilerDirectivesClear")


def diagnose(gateway: Any, command: str, *arguments: str) -> str:
    """What jcmd would print, without starting another JVM."""

    def array(kind: Any, *elements: Any) -> Any:
        made = gateway.new_array(kind, len(elements))
        made[:] = elements
        return made

    jvm = gateway.jvm
    given = [array(jvm.String, *arguments)] if arguments else []
    call = array(
        jvm.Object,
        jvm.javax.management.ObjectName("com.sun.management:type=DiagnosticCommand"),
        command,
        array(jvm.Object, *given),
        array(jvm.String, *["[Ljava.lang.String;"] * len(given)),
    )
    # Py4J cannot call the server itself, whose class is not exported.
    server = jvm.java.lang.management.ManagementFactory.getPlatformMBeanServer()
    methods = jvm.Class.forName("javax.management.MBeanServer").getMethods()
    return str(next(each for each in methods if each.getName() == "invoke").invoke(server, call))
