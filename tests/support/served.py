"""A campaign's page, served by a process of its own."""

import json
import subprocess
import sys
import time
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener

SERVE = "import sys, ral_ray; ral_ray.Campaign(sys.argv[1], track=False).serve(int(sys.argv[2]))"


class Served:
    def __init__(self, folder):
        self.folder, self.port = folder, 0
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()

    def start(self):
        command = [sys.executable, "-c", SERVE, self.folder, str(self.port)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        self.address = self.process.stdout.readline().split()[-1]
        self.port, self.token = urlsplit(self.address).port, self.address.partition("token=")[2]

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()

    def open(self, path, body=None, headers=()):
        request = Request(f"http://127.0.0.1:{self.port}{path}", body, dict(headers))
        return build_opener(ProxyHandler({})).open(request, timeout=120)

    def ask(self, path, **body):
        headers = {"x-token": self.token, "content-type": "application/json"}
        with self.open(f"/api/{path}", json.dumps(body).encode(), headers) as response:
            return json.load(response)


def eventually(look, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found
