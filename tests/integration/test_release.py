"""What a release is made of: the version, the lock file, the workflows and the packaged chart."""

import configparser
import re
import shutil
import subprocess

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.harness import upstream as upstream_files
from tests.harness.service import ROOT
from tests.harness.tools import HELM_VERSION, Helm, find_tool
from tools import release
from watcher import __version__

LOCK = (ROOT / "requirements.lock").read_text()
WORKFLOWS = sorted((ROOT / ".github" / "workflows").iterdir())


def test_the_tree_can_be_released_under_its_version():
    assert release.notes(f"v{__version__}")


def test_a_release_is_refused_for_a_wrong_tag_a_stale_copy_or_no_changelog(tmp_path):
    for folder in ("deploy", "docs"):
        shutil.copytree(ROOT / folder, tmp_path / folder, symlinks=True)
    (tmp_path / "CHANGELOG.md").write_text("## 0.0.1\n")
    chart = tmp_path / "deploy" / "chart" / "Chart.yaml"
    current = chart.read_text()

    with pytest.raises(release.ReleaseError, match=r"the tag is v0\.0\.1"):
        release.notes("v0.0.1", tmp_path)
    with pytest.raises(release.ReleaseError, match="needs a section"):
        release.notes(f"v{__version__}", tmp_path)
    chart.write_text(current.replace(__version__, "0.0.1"))
    with pytest.raises(release.ReleaseError, match=r"Chart\.yaml; run make version"):
        release.notes(f"v{__version__}", tmp_path)
    assert release.stale_files(tmp_path) == {chart: current}


def test_the_lock_file_pins_what_the_image_needs():
    setup = configparser.ConfigParser(inline_comment_prefixes="#")
    setup.read(ROOT / "setup.cfg")
    extras = re.search(r"/source\[(.+)\]", (ROOT / "Dockerfile").read_text())[1].split(",")
    needed = [
        setup["options"]["install_requires"],
        *(setup["options.extras_require"][each] for each in extras),
    ]
    pins = re.findall(r"(?m)^([\w.-]+)==(\S+).* \\\n +--hash=sha256:", LOCK)

    assert len(pins) == len(re.findall(r"(?m)^[^#\s]", LOCK)), "a line is no pin with a hash"
    assert "://" not in LOCK
    assert sorted(re.findall(r"--extra (\w+)", (ROOT / "Makefile").read_text())) == sorted(extras)
    for requirement in map(Requirement, filter(None, "\n".join(needed).splitlines())):
        versions = [version for name, version in pins if name == canonicalize_name(requirement.name)]
        assert versions and all(each in requirement.specifier for each in versions), (
            f"make lock: {requirement}"
        )


def test_the_workflows_pass_actionlint():
    command = [find_tool("actionlint"), f"-shellcheck={find_tool('shellcheck')}", *WORKFLOWS]
    done = subprocess.run(command, cwd=ROOT, text=True, capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"version: v{HELM_VERSION}\n" in (ROOT / ".github" / "workflows" / "release.yaml").read_text()


def test_the_packaged_chart_stands_alone_and_names_the_published_image(tmp_path):
    helm, image, digest = Helm(tmp_path), "registry.example.com/owner/trial-watcher", f"sha256:{'1' * 64}"
    chart = helm.package(ROOT, image, digest)

    assert chart.name == f"trial-watcher-chart-{__version__}.tgz"
    assert helm.template(chart=chart) == helm.template({"image": {"repository": image, "digest": digest}})
    for other in ({"tag": "dev"}, {"repository": "mirror.example.com/a"}, {"pinPublished": False}):
        assert helm.template({"image": other}, chart=chart) == helm.template(
            {"image": {"repository": image} | other}
        )


def test_the_upstream_files_are_downloaded_by_commit_and_are_all_that_the_tests_have(upstream, tmp_path):
    for name, source in upstream_files.sources().items():
        assert re.match(r"[\w-]+/[\w-]+/[0-9a-f]{40}/", source)
        (served := tmp_path / "server" / source).parent.mkdir(parents=True, exist_ok=True)
        served.write_text(name)

    upstream_files.download(tmp_path / "copy", (tmp_path / "server").as_uri())

    copied = {
        str(each.relative_to(tmp_path / "copy")): each.read_text() for each in tmp_path.glob("copy/**/*.yaml")
    }
    names = [str(each.relative_to(upstream)) for each in upstream.glob("**/*.yaml")]
    assert copied == {name: name for name in names}
