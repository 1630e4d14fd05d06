"""The web view's pages about the site: queues, nodes, shares and history."""

import time

import pytest
from playwright.sync_api import expect

from tests.support import web
from tests.support.login_agent import private_namespace
from tests.support.windlass import lasts, other_pod
from windlass.api import API_VERSION
from windlass.api.node_notes import NOTE
from windlass.api.units import DAY, format_time
from windlass.api.usage import UsageRecord
from windlass.api.usage_names import record_name
from windlass.client.nodes import node_patch
from windlass.web import daily_usage

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def store_usage(simulated):
    """Stores a day's record, of pairs of credentials and CPU-hours, until the end of the test. Returns its start."""
    names = []

    def store(days_ago, *used):
        start = (time.time() // DAY - days_ago) * DAY
        spec = {"start": format_time(start)} | dict.fromkeys(("end", "chargedUntil"), format_time(start + DAY))
        spec["entries"] = [{"queue": "default", "cpuSeconds": 3600 * hours} | who for who, hours in used]
        names.append(record_name(start, 99))
        body = {"apiVersion": API_VERSION, "kind": "UsageRecord", "metadata": {"name": names[-1]}, "spec": spec}
        simulated.admin.create(UsageRecord.path(), body)
        return start

    yield store
    for name in names:
        simulated.admin.delete(UsageRecord.path(name))


def test_a_user_looks_through_queues_nodes_shares_and_history(simulated, history, site_web, browser, store_usage):
    name, token = web.account(simulated, "curious")
    own = {"user": name, "namespace": "default", "queue": "physics", "gpuSeconds": 7200}
    day = store_usage(2, (own, 30_000), ({"user": MARKUP, "namespace": "default"}, 90_000))
    simulated.apply("Queue", "science", description=MARKUP, submit={"users": [name]})
    capacity = {"guarantee": {"cpus": 2}, "maximum": {"cpus": 16}}
    simulated.apply("Queue", "physics", parent="science", capacity=capacity, perJob={"max": {"walltime": "2h"}})
    simulated.apply("Queue", "orphan", parent="gone")
    settings = {"fairShare": {"target": 50}, "budget": {"cpuHours": 40_000}}
    simulated.apply("SchedulingPolicy", users={"*": settings}, fairShare={"decay": 1, "weights": {"gpus": 0}})
    simulated.add_node("spare")
    viewer, client = site_web.as_viewer(token), simulated.with_token(token)
    viewer.wait("queues", "orphan")
    simulated.submit("done", client, queue="physics", env=lasts(0, 3))
    simulated.submit("long", client, queue="physics", resources={"cpus": 6}, env=lasts())
    history.wait("done")
    viewer.wait("nodes", "spare")
    simulated.admin.patch("/api/v1/nodes/spare", node_patch(offline=True, note=f"fan {MARKUP}"))
    viewer.wait("nodes", "fan", state="drained")
    viewer.wait("shares", "25.0%")

    with viewer.open(browser) as page:
        page.get_by_role("navigation", name="Views").get_by_role("link", name="Queues").click()
        rows = page.locator("#queues tbody")
        expect(rows.filter(has_text="orphan")).to_contain_text('spec.parent names "gone", which does not exist')
        expect(page.locator("#findings")).to_contain_text("Queue/orphan")
        expect(rows.filter(has_text=MARKUP)).to_contain_text("science")
        physics = rows.filter(has=page.get_by_role("link", name="physics", exact=True))
        expect(physics).to_contain_text(f"user {name} (from science)")
        expect(physics.locator(".meter .number")).to_have_text(["6", "2", "16"])
        page.get_by_role("link", name="physics", exact=True).click()
        expect(page.locator("#use")).to_contain_text("borrowed 4")
        expect(page.locator("#access")).to_contain_text("Open to you")
        expect(page.locator("#limits")).to_contain_text("walltime 2h")

        page.locator("#facts").get_by_role("link", name="default").click()
        expect(page.locator("#pools")).to_contain_text("6 of 40")
        page.get_by_label("Search the nodes").fill("fan")
        page.keyboard.press("Enter")
        expect(page.locator("#nodes tbody tr")).to_contain_text([f"Cordoned: fan {MARKUP}"])
        expect(page.get_by_role("link", name="spare")).to_have_attribute("href", "/plan?node=spare")

        page.get_by_role("link", name="Shares").click()
        expect(page.locator("#fair-share tbody tr").first).to_contain_text(f"{name} user · you 25.0% 50% +")
        expect(page.locator("#fair-share tbody tr").filter(has_text=MARKUP)).to_contain_text("75.0% 50% \u2212")
        expect(page.locator("#budgets tbody tr").first).to_contain_text(name)
        expect(page.locator("#budgets tbody tr").first).to_contain_text("40,000 CPU-hours in all")

        page.get_by_role("link", name="History").click()
        page.get_by_role("link", name="User", exact=True).click()
        expect(page.locator("#use .legend")).to_contain_text(name + MARKUP)
        page.get_by_text("The same as a table").click()
        of_day = page.locator("#use tbody tr").filter(has_text=format_time(day)[:10])
        expect(of_day.first.locator("td")).to_contain_text(["30,000", "90,000", "120,000"])
        expect(of_day.last.locator("td").first).to_have_text("2")
        page.get_by_role("textbox", name="Queue").fill("physics")
        page.keyboard.press("Enter")
        page.wait_for_url(lambda url: "queue=physics" in url)
        expect(page.locator("#past tbody tr")).to_contain_text(["exited with 3"])
        page.get_by_role("link", name="done").click()
        expect(page.get_by_role("heading", level=1)).to_contain_text("done")

    assert "No attempt matches" in viewer.get("history", until=format_time(day)[:10]).text
    cases = [
        (viewer.get("queues/fysics"), 404, 'did you mean "physics"'),
        (viewer.get("queues/orphan"), 200, "Not open to you"),
        (viewer.get("nodes", pool=MARKUP), 404, f'no pool "{MARKUP}"'),
        (viewer.get("nodes", page=9), 200, "past the last"),
        (viewer.get("history", since="soon"), 400, "since must be a date"),
        (viewer.get("history", job=MARKUP), 400, "neither a Job's name nor an id"),
    ]
    assert [(answer.status, words in answer.text) for answer, _, words in cases] == [(s, True) for _, s, _ in cases]
    history.kill()
    viewer.wait("history", "History cannot be searched at the moment", "30,000")
    history.restart()


@pytest.mark.slow
def test_history_pages_back_through_every_attempt(simulated, history, site_web, browser):
    simulated.submit("sweep", array={"indices": "1-60", "membersPerPod": 60}, env=lasts(0))
    history.wait("sweep")
    with site_web.as_viewer(web.account(simulated, "looks-back")[1]).open(browser) as page:
        page.get_by_role("link", name="History").click()
        ids = page.locator("#past td[data-label=Id]")
        expect(ids).to_have_count(50)
        latest = ids.all_inner_texts()
        page.get_by_role("link", name="Older").click()
        expect(ids).to_have_count(10)
        assert len({*latest, *ids.all_inner_texts()}) == 60
        expect(page.get_by_role("link", name="Older")).to_have_count(0)
        page.get_by_role("link", name="Latest").click()
        expect(ids).to_have_text(latest)


def test_usage_and_nodes_name_nothing_of_another_namespace(simulated, site_web, store_usage):
    hidden = private_namespace(simulated, "unseen-lab", ("User", "unseen-user"))
    theirs = {"namespace": hidden, "user": "unseen-user", "group": "unseen-group", "account": "unseen-account"}
    store_usage(3, (theirs, 70_000), ({"namespace": "default", "user": "neighbour"}, 10_000))
    target = {"fairShare": {"target": 10}}
    simulated.apply("SchedulingPolicy", users={"*": target}, namespaces={hidden: target})
    simulated.add_node("noted")
    note = "windlass: for job unseen-id, its prologue failed"
    simulated.admin.patch("/api/v1/nodes/noted", {"metadata": {"annotations": {NOTE: note}}})
    simulated.create("Pod", "unseen-pod", hidden, spec=other_pod("sim-4", "7"))
    insider = site_web.as_viewer(web.account(simulated, "sees-usage", "windlass-viewer")[1])
    outsider = site_web.as_viewer(web.account(simulated, "sees-little")[1])

    insider.wait("shares", *theirs.values(), search="unseen")
    insider.wait("nodes", "unseen-lab/unseen-pod", "unseen-id")
    with web.serving(simulated.kubeconfig("ann")) as own:
        for viewer in (outsider, own):
            # Only users, since the groups and namespaces that ann has had in earlier tests would fill the first page.
            answers = [viewer.wait("shares", "neighbour", "Left out", kind="user")]
            answers += [viewer.get("shares"), viewer.wait("nodes", "Other pods hold 7 CPUs")]
            assert "Nothing to show" in viewer.get("shares", search="unseen").text
            assert "No node matches" in viewer.get("nodes", search="unseen").text
            for kind, name in theirs.items():
                insider.wait("history", name, by=kind)
                answers.append(viewer.wait("history", "In other namespaces", "70,000", "History is off", by=kind))
            assert [answer.text for answer in answers if "unseen" in answer.html] == []


def test_a_chart_stops_at_its_bounds_and_says_from_when_it_is_whole(simulated, store_usage, monkeypatch):
    starts = [store_usage(ago, ({"user": "ann"}, ago)) for ago in (22, 21, 20)]

    def read():
        days = daily_usage.read_days(simulated.admin, starts[0], starts[-1] + DAY, "user")
        return [row.cpu_hours for row in days.rows], days.cut_at, days.is_too_large

    assert read() == ([20, 21, 22], None, False)
    # What is kept of a record goes by its version.
    entries = [{"user": "ann", "queue": "default", "cpuSeconds": 3600}]
    simulated.admin.patch(UsageRecord.path(record_name(starts[-1], 99)), {"spec": {"entries": entries}})
    monkeypatch.setattr(daily_usage, "MOST_ROWS", 2)
    assert read() == ([1, 21], starts[1], True)
    monkeypatch.setattr(daily_usage, "READING_SECONDS", -1)
    assert read() == ([], starts[-1] + DAY, False)
