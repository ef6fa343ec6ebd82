"""What can go wrong at one write. Each gets the run and the request, and tells the proxy what to do."""

from tests.harness.proxy import Cut


def _crash(run):
    run.service.process.kill()
    run.later(run.service.restart)


def _act_on_stale_caches(run):
    """With everything stale, then with only the Trials and Experiments stale."""
    run.poke()
    run.proxy.hold_watches("trials", "experiments")
    run.service.wait_idle()
    run.proxy.release_watches()


def crash_before(run, seen):
    return Cut(then=lambda: _crash(run))


def crash_after(run, seen):
    return Cut(after=True, then=lambda: _crash(run))


def stale_cache(run, seen):
    run.proxy.hold_watches()
    run.later(lambda: _act_on_stale_caches(run))


def lost_reply(run, seen):
    """The watches lag too, or they would give away at once that the write has landed."""
    run.proxy.hold_watches()
    return Cut(after=True, then=lambda: run.later(lambda: _act_on_stale_caches(run)))


def missed_events(run, seen):
    run.proxy.hold_watches()
    run.later(run.poke)
    run.later(run.proxy.expire_watches)


FAULTS = {
    fault.__name__.replace("_", "-"): fault
    for fault in (crash_before, crash_after, lost_reply, stale_cache, missed_events)
}
