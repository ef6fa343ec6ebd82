"""Which files go to a cluster, and what their archive becomes in a Trial's folder."""

import io
import os
import subprocess
import tarfile

import pytest

from watcher import function, relay
from watcher.client import shipping
from watcher.client.errors import ClientError
from watcher.client.parcel import Parcel
from watcher.client.tune.pods import ClusterOptions
from watcher.workspace import archive, in_pod, snapshot
from watcher.workspace.config_files import Setting
from watcher.workspace.selection import Selection

KEY = "-----BEGIN {0}PRIVATE KEY-----{1}" + "QUJD" * 16 + "{1}-----END {0}PRIVATE KEY-----"


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return root


def git(folder, *words):
    subprocess.run(["git", *words], cwd=folder, check=True, capture_output=True)


def spec_for(root, **options):
    ClusterOptions(code=str(root), **options).record_in(job := {})
    return {"trialTemplate": {"trialSpec": job}}


@pytest.mark.parametrize("checkout", ["none", "own", "above", "above, which ignores it"])
def test_what_git_ignores_stays_behind_in_and_outside_a_checkout(tmp_path, checkout):
    sent = {"train.py": "", "größe & co.py": "", "lib/.gitignore": "*.pt\r\n!keep.pt\r\n", "lib/keep.pt": ""}
    sent[".gitignore"] = "\ufeff/data/\n"
    left = dict.fromkeys(
        ("data/a.csv", "lib/old.pt", "env/pyvenv.cfg", "lib/__pycache__/a", "trial-runs/e/a"), ""
    )
    root = write(tmp_path / "project", sent | left)
    if checkout != "none":
        git(root if checkout == "own" else tmp_path, "init")
    if checkout.endswith("ignores it"):
        write(tmp_path, {".gitignore": "project"})
    assert Selection(root).sizes.keys() == sent.keys()


def test_an_ignored_folder_arrives_empty_and_a_download_not_at_all(tmp_path):
    files = ("out/old.pt", "logs/a.log", "data/a.csv", "winner/trial.json", "winner/model.pt")
    write(tmp_path, dict.fromkeys(files, "") | {".gitignore": "out\n*.log\ndata"})
    (tmp_path / "last").symlink_to("out/old.pt")
    found = Selection(tmp_path)
    assert (found.names, found.broken_links) == ([".gitignore", "last", "logs", "out"], ["last"])


def test_a_committed_file_is_sent_and_a_nested_checkout_has_its_own_rules(tmp_path):
    write(
        tmp_path,
        {".gitignore": "*.txt", "vocab.txt": "", "sub/.gitignore": "big", "sub/big": "", "sub/a.py": ""},
    )
    git(tmp_path, "init")
    git(tmp_path / "sub", "init")
    git(tmp_path, "add", "--force", "vocab.txt")
    assert Selection(tmp_path).sizes.keys() == {".gitignore", "vocab.txt", "sub/.gitignore", "sub/a.py"}


def test_secrets_are_left_out_by_name_or_content_and_named(tmp_path):
    secrets = {".env": "", "deep/.env.local": "", ".env-prod": "", "id": KEY.format("OPENSSH ", "\r\n")}
    secrets["account.json"] = '{"private_key": "' + KEY.format("", "\\n") + '"}'
    harmless = {
        "check.py": 'HEADER = "-----BEGIN PRIVATE KEY-----"',
        "environment.py": "",
        "cert.pem": "QUJD" * 16,
    }
    said = []
    packed = Parcel(spec_for(write(tmp_path, secrets | harmless)), b"").packed(said.append)

    with tarfile.open(fileobj=io.BytesIO(packed)) as files:
        assert {each.name for each in files if each.isfile()} == harmless.keys()
    assert all(name in said[1] for name in secrets)


def test_the_hidden_files_of_a_home_folder_are_no_code(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(write(tmp_path, {"train.py": "", ".cache/huggingface/token": "t"})))
    assert Selection(tmp_path).names == ["train.py"]


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (
            {"a/model.pt": os.urandom(5 * 2**20)},
            r"5.0 MiB when compressed.*are a/model.pt \(5.2 MB\), train.py",
        ),
        ({"a/table.csv": bytes(33 * 2**20)}, r"32 MiB. The largest files are a/table.csv \(34.6 MB\)"),
        ({f"a/{each}.jpg": b"" for each in range(300)}, r"a/ holds 2\d\d or more"),
    ],
    ids=["compressed", "plain", "many"],
)
def test_too_much_is_refused_with_its_cause_unless_a_volume_hides_it(tmp_path, monkeypatch, files, said):
    monkeypatch.setattr("watcher.workspace.selection.MOST_ENTRIES", 200)
    write(tmp_path, files | {"train.py": "pass"})
    with pytest.raises(ClientError, match=said):
        Parcel(spec_for(tmp_path), b"").packed(print)
    assert Parcel(spec_for(tmp_path, volume=("data:a",)), b"").files.names == ["train.py"]


def test_a_project_has_one_hash_here_and_on_a_cluster_and_the_same_bytes_at_any_time(tmp_path):
    write(tmp_path, {"train.py": "1", "a/b.yaml": "2", "a.b/c.py": "3", "notes.txt": "4"})
    first = Parcel(spec_for(tmp_path), b"").packed(print)
    os.utime(tmp_path / "train.py", (1, 1))
    parcel = Parcel(spec_for(tmp_path), b"")
    assert parcel.packed(print) == first
    assert parcel.digest == snapshot.digest(tmp_path, snapshot.survey(tmp_path, tmp_path, []).small_files)


@pytest.mark.parametrize(
    ("code", "here", "is_here"),
    [
        ("home/project", "home/project", True),
        ("home/project/src", "home/project", True),
        ("home/project", "home/project/src", True),
        ("home", "home", True),
        ("home", "home/project", False),
        ("home/private", "home", False),
        ("home/private", "home/project", False),
        ("home/project/gone", "home/project", False),
    ],
)
def test_a_stored_spec_cannot_make_a_user_send_another_folder(tmp_path, monkeypatch, code, here, is_here):
    write(tmp_path, {"home/project/src/a": "", "home/private/a": ""})
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path / here)
    assert shipping.can_ship_again(spec_for(tmp_path / code)) == is_here


@pytest.fixture
def keep_umask():
    os.umask(before := os.umask(0))
    yield
    os.umask(before)


def test_a_later_pod_finds_the_folder_as_it_was_left(tmp_path, monkeypatch, keep_umask):
    root = write(tmp_path / "project", {"conf/a.yaml": "lr: 1 # rate\n", "scores.csv": "old", "run.sh": ""})
    (root / "run.sh").chmod(0o700)
    (root / "empty").mkdir()
    (root / "current.yaml").symlink_to(root / "conf/a.yaml")
    packed = Parcel(spec_for(root), b"").packed(print)
    code = write(tmp_path / "code", {"0": packed[:50], "1": packed[50:], "..data/0": ""})
    monkeypatch.setenv("TRIAL_WATCHER_SET_1", str(Setting("conf/a.yaml", "lr", "1e-05")))
    (folder := tmp_path / "trial").mkdir()

    in_pod.prepare(folder, code)
    (folder / "scores.csv").write_text("new")
    in_pod.prepare(folder, code)

    assert (folder / "current.yaml").read_text() == "lr: 1.0e-05 # rate\n"
    assert (folder / "scores.csv").read_text() == "new"
    modes = {name: (folder / name).stat().st_mode & 0o777 for name in (".", "empty", "run.sh", "scores.csv")}
    assert modes == {".": 0o777, "empty": 0o777, "run.sh": 0o777, "scores.csv": 0o666}


@pytest.mark.parametrize("name", ["../outside", "link/outside", "ABSOLUTE/outside"])
def test_a_download_writes_nothing_outside_its_folder(tmp_path, name):
    (target := tmp_path / "target").mkdir()
    (source := tmp_path / "source").mkdir()
    (source / "link").symlink_to(tmp_path)
    archive.pack(source, ["link"], stream := io.BytesIO(), {name.replace("ABSOLUTE", str(tmp_path)): b"x"})
    with pytest.raises(tarfile.TarError, match="leads out"):
        archive.unpack(io.BytesIO(stream.getvalue()), target)
    assert not (tmp_path / "outside").exists()


def test_the_file_that_runs_a_function_in_an_image_agrees_with_the_package():
    assert function.STEP_KEY == relay.STEP_KEY
    assert function.SHIPPED.startswith(f"{archive.OWN_FOLDER}/")
