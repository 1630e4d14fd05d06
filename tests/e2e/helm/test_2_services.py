"""History, notifications and a login node, as the chart sets them up."""

import re

import standardwebhooks

from tests.e2e.helm.common import LOGIN_NODE, QUEUES, UNIX_GROUP, UNIX_USER, submit_counted
from tests.support.login_agent import running_agent
from tests.support.receivers import KEY, MailServer, Webhook, server_tls
from tests.support.release import NAMESPACE
from tests.support.unix_accounts import UnixLogin, unix_accounts
from tests.support.waiting import wait_for


def test_with_a_storage_class_an_upgrade_turns_history_and_notifications_on(site, values, tmp_path):
    site.add_default_storage("node-1")
    host, login = site.sandbox.host_address, {"username": "windlass", "password": "hush"}
    tls, ca = server_tls(tmp_path, host)
    site.create("Secret", "outward", NAMESPACE, stringData={**login, "ca.crt": ca, "key": KEY})

    with MailServer(starttls=tls, login=tuple(login.values()), host=host) as server, Webhook(tls, host) as hook:
        notifications = {
            "smtp": {"host": host, "port": server.port, "credentialsSecret": "outward", "caSecret": "outward"},
            "webhook": {"url": hook.url, "keySecret": "outward", "caSecret": "outward"},
        }
        more = {"notifications": notifications, "policy": values["policy"] | {"mail": {"domain": "example.org"}}}
        assert "History is on" in site.helm("upgrade", "--wait", values=values | more)
        submit_counted(site, "told", notify={"on": ["End"], "to": ["ann"]})
        wait_for(lambda: server.received and len(hook.received) == 2, "a mail and two posts")
    assert [(mail.recipients, mail.is_encrypted) for mail in server.received] == [(["ann@example.org"], True)]
    posts = [standardwebhooks.Webhook(KEY).verify(post.body, post.headers) for post in hook.received]
    assert [post["data"]["name"] for post in posts] == ["told", "told"]  # And none of the jobs from before.

    wait_for(lambda: ("wide", 2) in site.stored_logs(), "the earlier job, and the two lines of its log, to be stored")
    # Through the API server's proxy, over TLS, with only the rights that the chart gives.
    ann = site.kubeconfig("ann")
    wait_for(lambda: "Succeeded" in site.run("windlass", "history", "wide", kubeconfig=ann).stdout, "ann to read it")
    assert site.json("history", kubeconfig=site.kubeconfig("stranger")) == []


def test_through_the_charts_login_node_a_job_has_hooks_a_shell_a_signal_and_a_child(site, tmp_path):
    credential = tmp_path / "login.kubeconfig"
    credential.touch(0o600)
    credential.write_text(site.run("windlass", "login-credential", LOGIN_NODE).stdout)
    template = {"serviceAccountName": "windlass-job", "automountServiceAccountToken": True}
    hooks = {"prologue": "echo before $2", "epilogue": "echo after $2"}
    site.apply("Queue", "chained", defaults={"template": template}, execution=hooks)
    script = "trap 'exit 0' USR1; echo true | qsub -N child -q batch; while :; do sleep 0.2; done\n"

    with (
        unix_accounts(site.sandbox.shared, {UNIX_USER: [UNIX_GROUP]}),
        running_agent(site.sandbox, credential) as agent,
    ):
        user = UnixLogin(site, UNIX_USER, agent)
        parent = user.qsub("-q", "chained", "-l", "walltime=5:00", script=script)
        user.wait(parent, "Running")
        name = user.job(parent)["metadata"]["name"]
        child = wait_for(lambda: re.search(r"\d+\.windlass", site.logs(name)), "it to submit a job")[0]
        assert user.out("windlass", "shell", parent, "--", "id", "-u") == f"{user.entry.pw_uid}\n"
        assert [entry["action"] for entry in site.change(name, walltime="1h")["spec"]["overrideLog"]] == ["Extend"]
        user.out("qsig", "-s", "USR1", parent)

        told = user.wait(parent, "Succeeded")["hooks"]
        assert [told[f"{hook}Output"].split() for hook in hooks] == [["before", UNIX_USER], ["after", UNIX_USER]]
        user.wait(child, "Succeeded")
        submitter = user.job(child)["spec"]["submitter"]
        assert (submitter["fromJob"], submitter["login"]["node"]) == (f"default/{name}", LOGIN_NODE)
        wait_for(lambda: "Succeeded" in user.run("windlass", "history", parent).stdout, "the user to read its history")
    site.admin.delete(f"{QUEUES}/chained")
