"""The images that the node runs, built without a registry.

The base stands in for python:3.12-slim: Debian with its own Python. It is built once and cached.
The node knows the base and the controller by the names that the manifests and examples use, so those are
applied unchanged.
"""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import yaml

from tests.harness.service import ROOT
from watcher.local.binaries import cache_prefix

PYTHON_IMAGE = "python:3.12-slim"  # for jobs, and for the pods' sandboxes
SDK_IMAGE = "localhost/sdk:e2e"  # for jobs that use Kubeflow's SDKs

_SUITE = "bookworm"
_PACKAGES = "python3,python3-venv,python-is-python3,ca-certificates"
# So that no mount and no child process outlives a command, even an interrupted one.
_CONFINED = ("unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc")


def build_images(folder):
    """Writes the images as archives into `folder`/images."""
    base = _base_archive()
    archives = folder / "images"
    archives.mkdir()
    buildah = [*_CONFINED, "buildah", f"--root={folder}/storage", f"--runroot={folder}/run"]
    buildah.append("--storage-driver=overlay")

    def run(*arguments):
        subprocess.run([*buildah, *arguments], check=True)

    run("from", "--name=base", "scratch")
    run("add", "--quiet", "base", base, "/")
    run("config", "--env=PATH=/usr/local/bin:/usr/bin:/bin", "--cmd=sleep infinity", "base")
    run("commit", "--quiet", "base", "localhost/python")
    for name, context in (("controller", ROOT), ("sdk", ROOT / "tests" / "sdk")):
        run(
            *("bud", "--isolation=chroot", "--pull-never", "--build-arg=BASE=localhost/python"),
            *_pip_settings(folder),
            *(f"--tag=localhost/{name}", context),
        )
    for name, image in (("python", PYTHON_IMAGE), ("controller", _controller_image()), ("sdk", SDK_IMAGE)):
        run("push", "--quiet", f"localhost/{name}", f"docker-archive:{archives / name}.tar:{image}")
    shutil.rmtree(folder / "storage")


def _controller_image():
    (image,) = yaml.safe_load((ROOT / "deploy" / "kustomization.yaml").read_text())["images"]
    return f"{image['newName']}:{image['newTag']}"


def _pip_settings(folder):
    """Lends the build this machine's package index and authority. Neither ends up in the image."""
    settings, mounts = ["[global]", "quiet = 1"], []
    if index := os.environ.get("PIP_INDEX_URL"):
        settings.append(f"index-url = {index}")
    if authority := os.environ.get("PIP_CERT") or os.environ.get("SSL_CERT_FILE"):
        settings.append("cert = /run/build-ca.crt")
        mounts.append(f"--volume={authority}:/run/build-ca.crt:ro")
    (folder / "pip.conf").write_text("\n".join([*settings, ""]))
    return [*mounts, f"--volume={folder}/pip.conf:/etc/pip.conf:ro"]


def _base_archive():
    archive = cache_prefix().parent / f"e2e-base-{_SUITE}.tar"
    if archive.exists():
        return archive
    archive.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=archive.parent) as scratch:
        root, partial = Path(scratch, "root"), Path(scratch, "partial.tar")
        debootstrap = ["debootstrap", "--variant=minbase", f"--include={_PACKAGES}", _SUITE, root]
        subprocess.run([*_CONFINED, *debootstrap], check=True)
        unneeded = ("./dev/*", "./var/cache/apt", "./var/lib/apt", "./usr/share/doc", "./usr/share/locale")
        excluded = [f"--exclude={path}" for path in unneeded]
        subprocess.run(["tar", "--create", f"--file={partial}", "-C", root, *excluded, "."], check=True)
        partial.rename(archive)
    return archive
