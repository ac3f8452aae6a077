"""Real schedulers and workers, started with the commands in deploy/compose.yaml."""

import os
import sys
import uuid
from contextlib import ExitStack
from pathlib import Path

import yaml

from .programs import DEPLOY, check, need_namespaces, program, running, until

GATE = Path(__file__).with_name("gate.py")
SERVICES = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]


class Processes(ExitStack):
    """Started with their own log in one folder, and killed at the end."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.variables = {"PATH": path, "GATE": str(folder), "TMPDIR": str(folder)}

    def start(self, name, command, **variables):
        environment = os.environ | self.variables | {k: str(v) for k, v in variables.items()}
        log = self.folder / f"{name}.log"
        return self.enter_context(running(command, log, cwd=self.folder, env=environment))

    def worker(self, name, *more, within=(), **variables):
        command = [*within, *SERVICES["worker"]["command"], "--name", name, *more]
        return self.start(name, command, **variables)

    def gated_worker(self, name, **options):
        """One that finishes a shard, and stops in the next one."""
        return self.worker(name, "--nthreads", 1, "--preload", GATE, **options)

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def wait_for(self, name, text):
        until(lambda: text in self.log(name))

    def wait_for_gate(self):
        until((self.folder / "held").exists)

    def open_gate(self):
        (self.folder / "open").touch()


def hiding(folder, read_only=False):
    """Starts a command that has an empty disk of its own at this folder, or cannot write it."""
    need_namespaces()
    folder.mkdir(exist_ok=True)
    return _after(
        'mount --bind -o ro "$0" "$0"' if read_only else 'mount -t tmpfs own "$0"', folder
    )


def with_a_copy(folder):
    """Starts a command that finds a copy of this folder in its place."""
    need_namespaces()
    return _after('cp -a "$0" "$0.copy" && mount --bind "$0.copy" "$0"', folder)


def _after(mount, folder):
    return [program("unshare"), "--mount", "sh", "-c", f'{mount} && exec "$@"', folder]


class Network(ExitStack):
    """Hosts in network namespaces, on a switch that has no link to this machine's own network."""

    def __init__(self):
        super().__init__()
        need_namespaces()
        self._ip, self._name, self.addresses = program("ip"), f"dsi{uuid.uuid4().hex[:6]}", {}

    def __enter__(self):
        self._add("switch")
        self._run("switch", "link add bridge0 up type bridge")
        return self

    def host(self, name):
        """The start of a command that runs on this host."""
        if name not in self.addresses:
            number = len(self.addresses) + 1
            self.addresses[name] = f"10.0.0.{number}"
            self._add(name)
            peer = f"peer name eth0 netns {self._name}-{name}"
            self._run("switch", f"link add port{number} up master bridge0 type veth {peer}")
            self._run(name, f"address add {self.addresses[name]}/24 dev eth0")
            self._run(name, "link set eth0 up")
        return [self._ip, "netns", "exec", f"{self._name}-{name}"]

    def cut_off(self, name):
        """Its packets vanish, as when a cable is pulled: nobody is told."""
        chains = "".join(
            f"chain {hook}s {{ type filter hook {hook} priority 0; policy drop; }}\n"
            for hook in ("input", "output")
        )
        check(*self.host(name), program("nft"), "-f", "-", input=f"table inet cut {{\n{chains}}}\n")

    def _add(self, name):
        check(self._ip, "netns", "add", f"{self._name}-{name}")
        self.callback(check, self._ip, "netns", "delete", f"{self._name}-{name}")
        self._run(name, "link set lo up")

    def _run(self, name, words):
        check(self._ip, "-n", f"{self._name}-{name}", *words.split())
