"""Runs scripts as real processes against an agent that gives prepared replies."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import textwrap
import threading
import unittest
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
CONTINUE, LEAVE = {"verdict": "Continue"}, {"verdict": "Leave"}
HANG_UP = object()


class Agent:
    """Answers requests in order, from any connection. A reply may be a function that gives one."""

    def __init__(self, path, replies):
        self.path, self.replies, self.requests, self.connections = str(path), list(replies), [], 0
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(self.path)
        self.listener.listen()
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        try:
            while True:
                threading.Thread(target=self.serve, args=(self.listener.accept()[0],), daemon=True).start()
        except OSError:
            pass

    def serve(self, connection):
        self.connections += 1
        with connection, connection.makefile("rb") as lines:
            for line in lines:
                self.requests.append(json.loads(line, parse_constant=self.refuse_constant))
                reply = self.replies.pop(0) if self.replies else HANG_UP
                reply = reply() if callable(reply) else reply
                if reply is HANG_UP:
                    return
                connection.sendall(json.dumps(reply, ensure_ascii=False).encode() + b"\n")

    def refuse_constant(self, name):
        raise ValueError(f"{name} is not JSON")

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def metrics(self):
        return [request["report"]["metrics"] for request in self.requests]


class ScriptTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name).resolve()

    def agent(self, *replies):
        agent = Agent(Path(tempfile.mkdtemp(dir=self.folder), "socket"), replies)
        self.addCleanup(agent.close)
        return agent

    def attempt(self, script, agent=None, stdout=subprocess.PIPE, **variables):
        """The script comes after `import cultivar`."""
        file = self.folder / "script.py"
        file.write_text("import cultivar\n" + textwrap.dedent(script), encoding="utf-8")
        if agent:
            variables["CULTIVAR_SOCKET"] = agent.path
        return subprocess.run(
            [sys.executable, "-sB", "-Werror::ResourceWarning", file],
            env={"PYTHONPATH": str(PACKAGE / "src"), **{name: os.fspath(value) for name, value in variables.items()}},
            cwd=self.folder,
            stdout=stdout,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            timeout=300,
            check=False,
        )

    def succeed(self, *args, **variables):
        """Gives the lines of stdout."""
        done = self.attempt(*args, **variables)
        self.assertEqual((done.returncode, done.stderr), (0, ""))
        return (done.stdout or "").splitlines()

    def fail_with(self, message, *args, **variables):
        done = self.attempt(*args, **variables)
        self.assertEqual(done.returncode, 1, done.stderr)
        self.assertIn(message, done.stderr.splitlines()[-1])
        return done.stderr
