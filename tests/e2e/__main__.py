"""`make e2e`: builds the images, then runs pytest, and with it a real node, inside a sandbox.

Arguments go to pytest. The sandbox has no way out, so whatever needs the network is done first.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.e2e.cluster import CNI_PLUGINS, FOLDER_VARIABLE, NODE_PROGRAMS
from tests.e2e.images import build_images
from tests.e2e.sandbox import check_machine, run_confined
from watcher.local.binaries import cached_programs, find_binaries

# A program or file, and the Debian package that holds it.
_NEEDED = {
    "buildah": "buildah",
    "containerd": "containerd",
    "debootstrap": "debootstrap",
    "ip": "iproute2",
    "openssl": "openssl",
    "runc": "runc",
    f"{CNI_PLUGINS}/bridge": "containernetworking-plugins",
}


def install_missing_packages():
    missing = [package for program, package in _NEEDED.items() if not shutil.which(program)]
    if not missing:
        return
    if not shutil.which("apt-get"):
        sys.exit(f"Install your system's packages for: {', '.join(missing)}")
    subprocess.run(["apt-get", "update", "-qq"], check=True)
    install = ["apt-get", "install", "-y", "-qq", "--no-install-recommends", *missing]
    subprocess.run(install, check=True, env={**os.environ, "DEBIAN_FRONTEND": "noninteractive"})


def main(arguments):
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))  # so that we clean up
    check_machine()
    install_missing_packages()
    find_binaries()
    cached_programs(NODE_PROGRAMS)
    with tempfile.TemporaryDirectory(prefix="trial-watcher-e2e-") as folder:
        build_images(Path(folder))
        os.environ[FOLDER_VARIABLE] = folder
        options = ["--verbose", "--override-ini=testpaths=tests/e2e", f"--basetemp={folder}/tests"]
        return run_confined([sys.executable, "-m", "pytest", *options, *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
