"""Job kinds that come, change and go while one process runs."""

import pytest

from tests.harness.objects import Widgets, batch_job, crd, message
from tests.harness.proxy import Refuse
from tests.harness.waiting import eventually


def informers(service, widgets):
    return service.metric("trial_watcher_informers", group=widgets.group, kind="Widget")


def test_a_kind_comes_late_goes_and_returns_under_another_version(service, space, admin, new_widgets):
    widgets = new_widgets(install=False)
    space.trials.add("late", widgets.template())
    space.trials.reach("late", "KindNotInstalled", widgets.kind)
    assert service.metric("trial_watcher_informers") == 0

    widgets.install()
    widgets.finish("late")
    space.trials.reach("late", "TrialSucceeded")
    assert informers(service, widgets) == 1
    assert service.metric("workqueue_retries_total", name="trials") == 0  # the event woke it, not a poll

    space.trials.add("cut-off", widgets.template())
    space.trials.reach("cut-off", "TrialRunning")
    admin.remove_crd(widgets.crd_name)
    space.trials.reach("cut-off", "JobLost")
    eventually(lambda: informers(service, widgets) == 0)

    again = Widgets(space, widgets.group, "v2")
    space.trials.add("old-version", widgets.template())
    space.trials.add("new-version", again.template())
    again.install(versions=["v2"])
    space.trials.reach("old-version", "VersionNotServed", "served versions: v2")
    again.finish("new-version")
    space.trials.reach("new-version", "TrialSucceeded")

    admin.crds.patch(widgets.crd_name, {"spec": crd(widgets.group, versions=["v2", "v1"])["spec"]})
    again.finish("old-version")
    space.trials.reach("old-version", "TrialSucceeded")
    assert len(service.logged("starting")) == 1


def test_a_job_is_followed_at_another_version_when_its_own_goes(service, space, admin, new_widgets):
    widgets = new_widgets(versions=["v2", "v1"])
    space.trials.add("t", widgets.template())
    space.trials.reach("t", "TrialRunning")

    admin.crds.patch(widgets.crd_name, [{"op": "replace", "path": "/spec/versions/1/served", "value": False}])
    eventually(lambda: service.metric("trial_watcher_informer_stops_total", cause="crd"))
    stored = Widgets(space, widgets.group, "v2")
    stored.finish("t")

    space.trials.reach("t", "TrialSucceeded")
    stored.wait_gone("t")


def test_an_edited_schema_loses_no_event(start_service, proxy, space, admin, widgets):
    start_service(through=proxy)
    space.trials.add("t", widgets.template())
    space.trials.reach("t", "TrialRunning")
    eventually(lambda: proxy.watching("widgets"))
    proxy.hold_watches("widgets")
    mark = len(proxy.requests)

    path = "/spec/versions/0/schema/openAPIV3Schema/description"
    admin.crds.patch(widgets.crd_name, [{"op": "add", "path": path, "value": "edited"}])
    widgets.finish("t")
    eventually(lambda: any(seen.resource == "widgets" and seen.is_watch for seen in proxy.requests[mark:]))
    proxy.release_watches()

    space.trials.reach("t", "TrialSucceeded")


def test_two_groups_share_a_kind_name(service, space, new_widgets):
    first, second = new_widgets(), new_widgets()
    space.trials.add("a", first.template())
    space.trials.add("b", second.template())
    first.finish("a", "Failed")
    second.finish("b")

    space.trials.reach("a", "TrialFailed")
    space.trials.reach("b", "TrialSucceeded")
    assert (informers(service, first), informers(service, second)) == (1, 1)


@pytest.mark.parametrize("granted", [[], ["get", "list", "watch"]], ids=["nothing", "read-only"])
@pytest.mark.expects_403("* widgets")
def test_rbac_says_no_and_later_yes(service, space, admin, new_widgets, granted):
    widgets = new_widgets(grant=False)
    if granted:
        admin.grant(widgets.group, "widgets", granted)
    space.trials.add("t", widgets.template())

    said = message(space.trials.reach("t", "Forbidden"))
    assert 'trial-watcher/aggregate-to-controller: "true"' in said
    assert (
        f'["{widgets.group}"], resources: [widgets], verbs: [get, list, watch, create, patch, delete]' in said
    )

    admin.grant(widgets.group, "widgets")
    widgets.finish("t")
    space.trials.reach("t", "TrialSucceeded")
    assert service.metric("trial_watcher_informers_failing") == 0


def test_a_dead_conversion_webhook_harms_only_its_kind(service, space, admin, new_widgets):
    widgets = new_widgets(versions=["v2", "v1"])
    Widgets(space, widgets.group, "v2").create(
        {"apiVersion": f"{widgets.group}/v2", "kind": "Widget", "metadata": {"name": "stored"}}
    )
    nowhere = {"service": {"namespace": space.name, "name": "absent"}}
    webhook = {"clientConfig": nowhere, "conversionReviewVersions": ["v1"]}
    admin.crds.patch(widgets.crd_name, {"spec": {"conversion": {"strategy": "Webhook", "webhook": webhook}}})
    space.trials.add("t", widgets.template())
    space.trials.add("other", batch_job())

    space.trials.reach("other", "TrialSucceeded")
    space.trials.reach("t", "KindUnavailable", "conversion webhook")

    admin.crds.patch(widgets.crd_name, {"spec": {"conversion": {"strategy": "None", "webhook": None}}})
    space.trials.reach("t", "TrialRunning")


def test_a_failed_discovery_is_not_kept(start_service, proxy, space):
    start_service(through=proxy)
    proxy.fault = lambda seen: Refuse(503) if seen.path == "/apis/batch" else None
    space.trials.add("t", batch_job())
    space.trials.reach("t", "KindUnavailable", "Discovery of Job.batch")
    proxy.fault = lambda seen: None

    space.trials.reach("t", "TrialSucceeded")


def test_an_informer_outlives_its_last_trial_by_the_idle_timeout(service, space, widgets):
    space.trials.add("t", widgets.template())
    widgets.finish("t")
    widgets.wait_gone("t")
    service.wait_idle()
    assert informers(service, widgets) == 1

    service.reconfigure("idleTimeout: 100ms")

    eventually(lambda: informers(service, widgets) == 0)
    assert service.metric("trial_watcher_cached_objects", group=widgets.group) == 0


def test_only_labelled_objects_are_cached(service, space, widgets):
    widgets.create({**widgets.template(), "metadata": {"name": "foreign"}})
    space.trials.add("t", widgets.template())
    space.trials.reach("t", "TrialRunning")

    assert service.metric("trial_watcher_cached_objects", group=widgets.group) == 1


def test_a_job_with_no_status_points_at_its_operator(start_service, space, widgets):
    start_service("stallTimeout: 1s")
    space.trials.add("t", widgets.template())
    space.trials.reach("t", "TrialRunning", "its operator may not be running")

    widgets.set_status("t", {"stage": "Done", "completionTime": "2026-01-01T00:00:00Z"})

    said = message(space.trials.reach("t", "TrialRunning", "no rule matches"))
    assert "(from convention)" in said
    assert "operator may not be running" not in said
