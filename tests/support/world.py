"""An owner's surroundings, all on loopback: mail, a calendar, a web site with a search engine, and a git remote."""

import json
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest

from tests.support.command import wait_until
from tests.support.dav_server import Dav, running_radicale
from tests.support.mail_server import Mail, answers, free_port, running_dovecot, running_smtp
from tests.support.repository import git

PAGES = {
    "/heat-pumps": "A heat pump gives about three units of heat for each unit of electricity.",
    "/grants": "The grant covers up to 7,500 pounds of the cost of installation.",
}


class _Site(BaseHTTPRequestHandler):
    """Serves PAGES, and finds them all at /search, as SearXNG would."""

    def do_GET(self):
        if self.path.startswith("/search"):
            origin = f"http://{self.headers['Host']}"
            hits = [{"url": origin + path, "title": path[1:], "content": text[:30]} for path, text in PAGES.items()]
            kind, body = "application/json", json.dumps({"results": hits})
        else:
            kind, body = "text/html", f"<html><body><article><p>{PAGES[self.path]}</p></article></body></html>"
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@contextmanager
def _running_site():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Site) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def git_remote(folder):
    """A bare repository in `folder`, and the address at which it takes pushes."""
    folder.mkdir()
    git(folder, "init", "-q", "--bare", "-b", "main")
    port, program = free_port(), Path(git(folder, "--exec-path")) / "git-daemon"
    flags = ["--listen=127.0.0.1", f"--port={port}", "--export-all", "--enable=receive-pack"]
    daemon = subprocess.Popen([program, *flags, f"--base-path={folder.parent}", folder], stderr=subprocess.DEVNULL)
    try:
        wait_until(lambda: daemon.poll() is not None or answers(port))
        yield f"git://127.0.0.1:{port}/{folder.name}"
    finally:
        daemon.terminate()
        daemon.wait()


@dataclass
class World:
    site: str
    dovecot: object
    radicale: tuple
    stack: ExitStack

    def new_mail(self):
        smtp = self.stack.enter_context(running_smtp(self.dovecot.root / "server.pem"))
        mail = Mail(self.dovecot, smtp)
        self.stack.enter_context(mail.client)
        return mail

    def new_dav(self):
        dav = Dav(self.radicale[0], next(self.radicale[1]))
        self.stack.callback(dav.client.close)
        return dav


@contextmanager
def running_world(folder):
    with ExitStack() as stack:
        dovecot, radicale = stack.enter_context(running_dovecot()), stack.enter_context(running_radicale(folder))
        # A copy, since Dovecot's folder may be another user's, which the sandbox cannot enter.
        authority = shutil.copy(dovecot.root / "authority.pem", folder)
        stack.enter_context(pytest.MonkeyPatch.context()).setenv("SSL_CERT_FILE", authority)
        yield World(stack.enter_context(_running_site()), dovecot, radicale, stack)
