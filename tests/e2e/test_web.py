"""What the web view shows only on real nodes: a log as it is written, and what a job used."""

from playwright.sync_api import expect

from tests.support import web

MARKUP = "</pre><script>document.title = 'taken'</script>"


def test_a_jobs_page_follows_its_log_and_then_shows_its_efficiency(real, browser):
    go = real.sandbox.shared / "web-go"
    script = f'echo "{MARKUP}"\nuntil [ -e {go} ]; do sleep 0.2; done\nseq 2000\nprintf "9%%\\rlast words\\n"'
    script += "\nsleep 1"  # Or containerd may drop the end of that: see docs/sandbox.md.
    ann = real.kubeconfig("ann")
    real.submit("talks", real.user("ann"), script=script, walltime="2h")
    real.submit(
        "packed", real.user("ann"), script="echo member $PBS_ARRAYID", array={"indices": "1-3", "membersPerPod": 3}
    )
    with web.serving(ann) as server, server.open(browser) as page:
        page.get_by_role("link", name="talks").click()
        log = page.locator("#log")
        expect(log).to_have_text(MARKUP)
        go.touch()
        expect(log).to_contain_text("last words")
        assert log.inner_text().endswith("1999\n2000\nlast words")
        assert log.evaluate("log => log.scrollTop > 0 && log.scrollHeight - log.scrollTop - log.clientHeight < 2")
        expect(page.locator("#output")).to_contain_text("only its end")
        expect(page.locator("#efficiency")).to_contain_text("of 1 CPU for")
        expect(page.locator("#efficiency")).to_contain_text("A better request: qsub -l")
        assert page.title() == "talks · Windlass"

        number = real.wait("packed", "Succeeded")["id"]
        server.wait(f"jobs/default/{number}[2]", "member 2", without=["member 1", "member 3"])
