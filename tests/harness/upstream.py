"""Other projects' CRDs and examples."""

from contextlib import contextmanager

import yaml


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
