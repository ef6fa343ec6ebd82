"""Other projects' CRDs and examples. `python -m tests.harness.upstream` downloads those that are missing."""

from contextlib import contextmanager
from pathlib import Path
from urllib.request import urlopen

import yaml

FOLDER = Path(__file__).resolve().parents[3] / "shared" / "upstream"


def sources():
    """By its name in FOLDER, each file's repository, commit and path."""
    listed = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text())
    return {name: f"{commit}/{path}" for commit, files in listed.items() for name, path in files.items()}


def download(folder=FOLDER, server="https://raw.githubusercontent.com"):
    for name, source in sources().items():
        if not (target := folder / name).exists():
            with urlopen(f"{server}/{source}", timeout=60) as answer:
                content = answer.read()
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)


def first_document(path):
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return next(filter(None, yaml.load_all(path.read_text(), loader)))


@contextmanager
def installed(admin, path):
    """The CRD for the length of a test: they are large, and slow down every service that starts."""
    crd = first_document(path)
    crd["spec"].pop("conversion", None)  # its webhook comes with the operator
    admin.install_crd(crd)
    try:
        yield crd
    finally:
        admin.remove_crd(crd["metadata"]["name"])


if __name__ == "__main__":
    download()
