"""Edits of the config file, as they reach a running service."""

import subprocess
import sys

import pytest

from tests.harness.objects import batch_job
from tests.harness.service import ROOT
from tests.harness.waiting import eventually


def reloads(service, result):
    return service.metric("trial_watcher_config_reloads_total", result=result)


def project(volume, number, text):
    """Update a ConfigMap volume in the kubelet's own steps."""
    (volume / f"..{number}").mkdir(parents=True)
    (volume / f"..{number}" / "watcher.yaml").write_text(text)
    (volume / "..data_tmp").symlink_to(f"..{number}")
    (volume / "..data_tmp").replace(volume / "..data")
    if number:
        (volume / f"..{number - 1}" / "watcher.yaml").unlink()
        (volume / f"..{number - 1}").rmdir()
    else:
        (volume / "watcher.yaml").symlink_to("..data/watcher.yaml")


def test_a_configmap_volume_starts_and_stops_informers(start_service, space, widgets, tmp_path):
    volume = tmp_path / "volume"
    project(volume, 0, "unlistedKinds: refuse")
    service = start_service(config_file=volume / "watcher.yaml")
    space.trials.add("t", widgets.template())
    space.trials.reach("t", "KindNotAllowed", f"add {widgets.kind} to `kinds`")
    assert service.metric("trial_watcher_informers") == 0

    project(volume, 1, f"unlistedKinds: refuse\nkinds: [widget.v1.{widgets.group}]")
    eventually(lambda: reloads(service, "ok") == 1, timeout=20)  # sooner than the fallback poll
    space.trials.reach("t", "TrialRunning")

    project(volume, 2, f"kinds: [{{kind: {widgets.kind}, enabled: false}}]")
    eventually(lambda: reloads(service, "ok") == 2, timeout=20)
    space.trials.add("refused", widgets.template())
    space.trials.reach("refused", "KindNotAllowed", "is disabled")
    widgets.finish("t")  # it already ran, so it is seen to its end
    space.trials.reach("t", "TrialSucceeded")
    eventually(lambda: service.metric("trial_watcher_informers") == 0)
    assert widgets.names() == []


def test_each_way_that_editors_save_is_noticed(start_service, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    target, link = tmp_path / "elsewhere" / "real.yaml", tmp_path / "link.yaml"
    target.write_text("{}")
    link.symlink_to(target)
    service = start_service(config_file=link)

    def in_place(text):
        target.write_text(text)

    def by_rename(text):
        target.with_suffix(".tmp").write_text(text)
        target.with_suffix(".tmp").replace(target)

    def with_backup(text):
        target.rename(target.with_suffix(".bak"))
        target.write_text(text)

    for count, save in enumerate([in_place, by_rename, with_backup], start=1):
        save(f"idleTimeout: {count}m")
        eventually(lambda count=count: reloads(service, "ok") == count, timeout=20)


def test_a_broken_edit_keeps_the_last_good_config(start_service, space):
    service = start_service(f"excludedNamespaces: [{space.name}]")
    edits = [
        (lambda: service.config_file.write_text("\nidleTimout: 5m"), "line 2: idleTimout (did you mean"),
        (lambda: service.config_file.write_text(""), "is empty"),
        (service.config_file.unlink, "No such file"),
    ]
    for edit, complaint in edits:
        edit()
        eventually(lambda complaint=complaint: complaint in service.logged()[-1].get("error", ""))
    assert reloads(service, "error") >= len(edits)
    assert (reloads(service, "ok"), service.metric("trial_watcher_config_valid")) == (0, 0)
    space.trials.add("t", batch_job())
    space.trials.reach("t", "NamespaceNotAllowed", "excludedNamespaces")

    service.reconfigure("{}")

    space.trials.reach("t", "TrialSucceeded")
    assert service.metric("trial_watcher_config_valid") == 1


def test_new_rules_and_fields_apply_to_jobs_that_run(service, space, widgets):
    space.trials.add("paused", widgets.template(paused=True))
    space.trials.add("done", widgets.template())
    widgets.wait("done")
    widgets.set_status("done", {"stage": "Done"})
    space.trials.reach("paused", "TrialRunning")

    service.reconfigure(f"""
        kinds:
          - kind: {widgets.kind}
            success: 'status.[@this].#(stage=="Done")#'
            suspend: spec.paused
    """)

    space.trials.reach("done", "TrialSucceeded")
    space.trials.reach("paused", "JobSuspended")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--config={folder}/broken.yaml"], "broken.yaml: line 3: kinds[1].kind: 'Job' must be Kind.group"),
        (["--config={folder}/absent.yaml"], "absent.yaml: cannot be read: No such file"),
        (["--kubeconfig={folder}/absent"], "absent: pass --kubeconfig"),
        (["--kubeconfig={folder}/broken.yaml"], "broken.yaml has no current context"),
        (["--listen=8080"], "must be HOST:PORT"),
    ],
)
def test_a_bad_start_exits_and_names_the_cause(tmp_path, arguments, complaint):
    (tmp_path / "broken.yaml").write_text("kinds:\n  - Pod\n  - Job\n")
    command = [
        sys.executable,
        "-m",
        "watcher",
        "run",
        "--listen=127.0.0.1:0",
        f"--kubeconfig={tmp_path}/none",
    ]
    command += [argument.format(folder=tmp_path) for argument in arguments]

    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=60)

    assert done.returncode != 0
    assert complaint in done.stderr
    assert "Traceback" not in done.stderr
