"""The addresses that `--listen` serves, each tried in a network namespace of its own."""

import subprocess
import sys

import pytest

from tests.harness.service import ROOT

UNSHARE = ["unshare", "--map-root-user", "--net"]
SCRIPT = """
import socket, sys
from watcher.cli.run import command
from watcher.telemetry.probes import Health, serve

{prelude}
with serve(*command.make_context("run", sys.argv[1:]).params["listen"], Health()):
    for family, address in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
        with socket.socket(family) as probe:
            if probe.connect_ex((address, 8080)) == 0:
                probe.sendall(b"GET /healthz HTTP/1.0\\r\\n\\r\\n")
                print(address, probe.makefile().readline().split()[1])
"""
IPV4, IPV6 = "127.0.0.1 200", "::1 200"


def sysctl(name):
    return f"with open('/proc/sys/net/ipv6/{name}', 'w') as setting: setting.write('1')"


@pytest.fixture(scope="module", autouse=True)
def namespaces():
    check = f"{' '.join(UNSHARE)} sh -c 'ip link set lo up && test -w /proc/sys/net/ipv6/bindv6only'"
    if subprocess.run(check, shell=True, capture_output=True).returncode:
        pytest.skip("cannot make a network namespace with IPv6")


@pytest.mark.parametrize(
    ("listen", "prelude", "served"),
    [
        (":8080", sysctl("bindv6only"), [IPV4, IPV6]),
        (":8080", sysctl("conf/all/disable_ipv6"), [IPV4]),
        (":8080", "socket.has_ipv6 = False", [IPV4]),
        ("[::1]:8080", "", [IPV6]),
        ("127.0.0.1:8080", "", [IPV4]),
    ],
    ids=["all", "IPv6 turned off", "IPv6 not built in", "IPv6 loopback", "IPv4 loopback"],
)
def test_each_family_that_the_address_covers_is_served(listen, prelude, served):
    python = [sys.executable, "-c", SCRIPT.format(prelude=prelude), f"--listen={listen}"]
    command = [*UNSHARE, "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *python]

    assert subprocess.check_output(command, cwd=ROOT, text=True, timeout=60).splitlines() == served
