"""The steps of a release, for `make version` and the release workflow. It needs only the standard library.

`watcher.__version__` is the one source of the version. Helm and kustomize cannot read it, so it is copied.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from watcher import __version__

ROOT = Path(__file__).resolve().parents[1]

# Each file with copies of the version, and the text that stands before them.
_COPIES = {
    "deploy/chart/Chart.yaml": r"^(?:version|appVersion): ",
    "deploy/kustomization.yaml": r"newTag: ",
    "deploy/overlays/single-namespace/kustomization.yaml": r"newTag: ",
    "docs/operations.md": r"newTag: |ref=v|/trial-watcher:",
}
_VERSION = r"\d+\.\d+\.\d+"


class ReleaseError(Exception):
    """The tree cannot be released as it is."""


def stale_files(root: Path = ROOT) -> dict[Path, str]:
    """The files that name another version, each with the text that it should have."""
    stale = {}
    for name, before in _COPIES.items():
        text = (root / name).read_text()
        wanted = _replaced(text, f"({before}){_VERSION}", rf"\g<1>{__version__}", name)
        if wanted != text:
            stale[root / name] = wanted
    return stale


def notes(tag: str, root: Path = ROOT) -> str:
    """The changelog's section for the release. Raises ReleaseError unless the tree is of that version."""
    if tag != f"v{__version__}":
        raise ReleaseError(f"the tag is {tag}, but watcher.__version__ is {__version__}")
    if stale := stale_files(root):
        raise ReleaseError(f"another version stands in {', '.join(map(str, stale))}; run make version")
    changelog = (root / "CHANGELOG.md").read_text()
    section = re.search(rf"(?ms)^## {re.escape(__version__)}\n(.*?)(?=^## |\Z)", changelog)
    if section is None:
        raise ReleaseError(f"CHANGELOG.md needs a section '## {__version__}'")
    return section[1].strip()


def package_chart(repository: str, digest: str, destination: Path) -> None:
    """Packages the chart with the published image as its default.

    The digest is no value, since `helm upgrade --reuse-values` would carry it into the next release. The
    chart gets another name than the image, so that both fit beside each other in a registry.
    """
    with tempfile.TemporaryDirectory() as folder:
        chart = Path(shutil.copytree(ROOT / "deploy" / "chart", Path(folder, "chart")))
        shutil.copy(ROOT / "LICENSE", chart)
        published = f'\n  trial-watcher/repository: "{repository}"\n  trial-watcher/digest: "{digest}"'
        for name, pattern, replacement in (
            ("values.yaml", r"^(  repository: )\S+", rf'\g<1>"{repository}"'),
            ("Chart.yaml", "^annotations:", f"annotations:{published}"),
            ("Chart.yaml", "^name: .*", "name: trial-watcher-chart"),
        ):
            (chart / name).write_text(_replaced((chart / name).read_text(), pattern, replacement, name))
        subprocess.run(["helm", "lint", "--strict", "--quiet", chart], check=True)
        subprocess.run(["helm", "package", chart, "--destination", destination], check=True)


def _replaced(text: str, pattern: str, replacement: str, where: str) -> str:
    text, count = re.subn(pattern, replacement, text, flags=re.MULTILINE)
    if not count:
        raise ReleaseError(f"nothing in {where} matches {pattern}; correct tools/release.py")
    return text


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.release")
    steps = parser.add_subparsers(dest="step", required=True)
    steps.add_parser("version", help="copy watcher.__version__ into the manifests and the manual")
    steps.add_parser("notes", help="check the tree against a tag, and print its notes").add_argument("tag")
    chart = steps.add_parser("chart", help="package the chart for a published image")
    chart.add_argument("repository")
    chart.add_argument("digest")
    chart.add_argument("destination", type=Path)
    arguments = parser.parse_args()

    if arguments.step == "version":
        for path, text in stale_files().items():
            path.write_text(text)
    elif arguments.step == "notes":
        print(notes(arguments.tag))
    else:
        package_chart(arguments.repository, arguments.digest, arguments.destination)


if __name__ == "__main__":
    try:
        main()
    except (ReleaseError, subprocess.CalledProcessError) as problem:
        sys.exit(str(problem))
