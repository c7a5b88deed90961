"""What the soak does to its Experiments. No fault leaves time to save. Only processes of their own pods are signalled."""

import json
import signal
import threading
import time
from collections.abc import Callable
from random import Random

import journal
from bench import BenchError
from chain import Life, birth_of
from cluster import Object, Process, items, kubectl
from experiment import Experiment
from proxy import Outage, Proxy

# Less than the pods' grace period, after which the kubelet would kill the frozen agent.
LONGEST_FREEZE_SECONDS = 60
AT_ONCE = ["--grace-period=0", "--force", "--wait=false"]


class Missed(Exception):
    """There was nothing to strike just then."""


class Faults:
    """Each blocks for as long as it lasts, and may run beside any other."""

    def __init__(self, proxy: Proxy) -> None:
        self.proxy = proxy
        self.outage_lock = threading.Lock()
        self.over = threading.Event()
        self.kinds: dict[str, Callable[[Experiment, Random], None]] = {
            "agent killed": self.kill_agent,
            "program killed": self.kill_program,
            "pod deleted with no grace": self.delete_pod,
            "agent frozen until its successor had started": self.freeze_agent,
            "operator deleted with no grace": self.delete_operator,
            "store outage": self.fail_store,
        }

    def kill_agent(self, experiment: Experiment, dice: Random) -> None:
        Process(any_pod(experiment, dice)).send(signal.SIGKILL)

    def kill_program(self, experiment: Experiment, dice: Random) -> None:
        programs = Process(any_pod(experiment, dice)).children()
        if not programs:
            raise Missed
        dice.choice(programs).send(signal.SIGKILL)

    def delete_pod(self, experiment: Experiment, dice: Random) -> None:
        """The kubelet still gives SIGTERM a second or two, which a frozen agent can't use."""
        pod = any_pod(experiment, dice)
        agent = Process(pod)
        agent.send(signal.SIGSTOP)
        try:
            kubectl("delete", "--namespace=default", f"pod/{pod['metadata']['name']}", *AT_ONCE)
        except BenchError:
            agent.send(signal.SIGCONT)
            raise

    def freeze_agent(self, experiment: Experiment, dice: Random) -> None:
        """A lead is given up for dead, and wakes in the middle of whatever it was doing to the store."""
        pod = any_pod(experiment, dice, leads_only=True)
        agent = Process(pod)
        birth = birth_of(agent.folder)
        trials = {trial for trial, holder in holders(experiment).items() if holder == birth}
        if not trials:
            raise Missed
        agent.send(signal.SIGSTOP)
        try:
            journal.note(str(experiment.journal_file), birth, "frozen")
            declare_dead(pod)
            deadline = time.monotonic() + LONGEST_FREEZE_SECONDS
            while all(holders(experiment)[trial] == birth for trial in trials):
                if time.monotonic() > deadline or self.over.wait(0.2):
                    raise Missed
            # The successor may or may not have committed by then.
            time.sleep(dice.uniform(0, 2))
        finally:
            agent.send(signal.SIGCONT)

    def delete_operator(self, _experiment: Experiment, _dice: Random) -> None:
        for pod in items("/api/v1/namespaces/cultivar-system/pods"):
            if pod["spec"]["containers"][0]["name"] == "operator":
                kubectl("delete", "--namespace=cultivar-system", f"pod/{pod['metadata']['name']}", *AT_ONCE)

    def fail_store(self, _experiment: Experiment, dice: Random) -> None:
        if not self.outage_lock.acquire(blocking=False):
            raise Missed
        self.proxy.outage = dice.choice(list(Outage))
        time.sleep(dice.uniform(1, 8))
        self.proxy.outage = None
        self.outage_lock.release()


def any_pod(experiment: Experiment, dice: Random, leads_only: bool = False) -> Object:
    pods = experiment.running_pods()
    pods = [pod for pod in pods if not leads_only or pod["metadata"]["labels"].get("cultivar.dev/index") == "0"]
    if not pods:
        raise Missed
    return dice.choice(pods)


def holders(experiment: Experiment) -> dict[str, str]:
    """The agent that last started each trial's rank 0."""
    lives = (Life(*entry.trial.split("/")) for entry in experiment.entries() if entry.event == "began")
    return {life.trial: life.agent for life in lives if life.rank == "0"}


def declare_dead(pod: Object) -> None:
    """Gives it the status of a container that its node has lost track of.

    Freezing alone would move no trial, because the kernel keeps the agent's connections alive. Nor would deleting the
    pod do: the kubelet would kill the agent before there was a successor.
    """
    (container,) = pod["status"]["containerStatuses"]
    lost = {**container, "ready": False, "state": {"terminated": {"exitCode": 137, "reason": "ContainerStatusUnknown"}}}
    patch = ["--subresource=status", "--type=merge", "--patch", json.dumps({"status": {"containerStatuses": [lost]}})]
    kubectl("patch", "--namespace=default", f"pod/{pod['metadata']['name']}", *patch)
