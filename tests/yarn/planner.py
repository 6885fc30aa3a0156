"""The resplan binary, with a home directory of its own."""

import json
import os
import subprocess
import urllib.error
import urllib.request

from cluster import eventually

BINARY = os.environ["RESPLAN_BINARY"]


class Planner:
    def __init__(self, home, cluster_file):
        self.home, self.process = home, None
        self.environment = {"HOME": str(home), "PATH": os.environ["PATH"]}
        home.mkdir(exist_ok=True)
        (home / "cluster.toml").write_text(cluster_file)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def run(self, *arguments):
        """The exit code of a command, and all that it printed."""
        done = subprocess.run(
            [BINARY, *arguments],
            cwd=self.home,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=300,
        )
        return done.returncode, done.stdout

    def check(self):
        return self.run("yarn", "check", "cluster.toml")

    def serve(self, *flags):
        command = [BINARY, "serve", "cluster.toml", "--listen", "127.0.0.1:0", *flags]
        with (self.home / "output").open("w") as output, (self.home / "log").open("a") as log:
            self.process = subprocess.Popen(
                command, cwd=self.home, env=self.environment, stdout=output, stderr=log
            )

        def address():
            assert self.process.poll() is None, (self.home / "log").read_text()
            return self.output().partition("serving at ")[2].partition("\n")[0]

        self.url = eventually(address, "resplan")
        self.token = (self.home / ".local/state/resplan/admin.token").read_text().strip()

    def output(self):
        return (self.home / "output").read_text()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def call(self, path, method="GET", body=None):
        """The status and the reply of a call by the admin."""
        data, headers = (
            body and json.dumps(body).encode(),
            {"Authorization": f"Bearer {self.token}"},
        )
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        try:
            reply = urllib.request.urlopen(request, timeout=120)
        except urllib.error.HTTPError as error:
            reply = error
        with reply:
            return reply.status, json.load(reply)

    def get(self, path):
        status, reply = self.call(path)
        assert status == 200, reply
        return reply
