"""The life of one Pod, in a thread of its own."""

import logging
import math
import os
import shutil
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path

from .api import Api, ApiError, Json
from .probe import Readiness
from .runtime import Launch, Process, Runtimes
from .sources import ConfigError, Sources
from .status import ContainerStatus, Status
from .volumes import Volumes, write_atomically

# The API server deletes a Pod at once, with no grace period, unless it is bound to a node.
NODE = "stack"
TICK = 0.1
RETRY = 0.5
# Tests want a changed Secret soon. Benchmarks set a kubelet's 60 s, or this polling would count as the product's.
VOLUME_REFRESH = float(os.environ.get("VOLUME_REFRESH") or 3)
TICK_WHEN_READY = VOLUME_REFRESH / 30
MAX_BACK_OFF = 5.0


class PodWorker(threading.Thread):
    def __init__(self, api: Api, pod: Json, ip: str, root: Path, runtimes: Runtimes) -> None:
        namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
        super().__init__(name=f"{namespace}/{name}")
        self.ip = ip
        self._api = api
        self._pod = pod
        self._path = f"namespaces/{namespace}/pods/{name}"
        self._folder = root / namespace / name
        self._files = self._folder / pod["metadata"]["uid"]
        self._runtimes = runtimes
        self._sources = Sources(api, pod, ip)
        self._volumes = Volumes(pod["spec"], self._sources, self._files)
        self._status = Status(api, self._path, pod, ip)
        self._ending = threading.Event()
        self._kill_at = math.inf
        self._keep_pod = False

    def end(self, grace: float) -> None:
        """Stops the process within `grace` seconds, then removes the Pod."""
        self._kill_at = min(self._kill_at, time.monotonic() + grace)
        self._ending.set()

    def abandon(self, grace: float) -> None:
        """Stops the process, but leaves the Pod for the next runner."""
        self._keep_pod = True
        self.end(grace)

    def run(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        self._bind()
        if self._status.phase() not in ("Succeeded", "Failed"):
            self._run_containers()
        while not self._status.publish() and not self._ending.wait(RETRY):
            pass
        self._ending.wait()
        shutil.rmtree(self._files, ignore_errors=True)
        self._remove()

    def _bind(self) -> None:
        binding = {"metadata": {"name": self._pod["metadata"]["name"]}, "target": {"name": NODE}}
        while not self._ending.is_set() and "nodeName" not in self._pod["spec"]:
            try:
                self._api.call("POST", f"{self._path}/binding", binding)
            except ApiError as error:
                if error.status != 409:
                    self._ending.wait(RETRY)
                    continue
            self._pod["spec"]["nodeName"] = NODE

    def _run_containers(self) -> None:
        spec = self._pod["spec"]
        for container, status in zip(spec.get("initContainers", []), self._status.init_containers):
            self._keep_running(container, status, "OnFailure")
        threads = [
            threading.Thread(target=self._keep_running, args=(container, status, spec["restartPolicy"]))
            for container, status in zip(spec["containers"], self._status.containers)
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    def _file(self, container: Json, kind: str) -> Path:
        """The first container has `log` and `pid`, and each other one `NAME.log` and `NAME.pid`."""
        is_first = container is self._pod["spec"]["containers"][0]
        return Path(self._folder, kind if is_first else f"{container['name']}.{kind}")

    def _keep_running(self, container: Json, status: ContainerStatus, policy: str) -> None:
        back_off = RETRY
        while not self._ending.is_set() and status.final_code is None:
            try:
                self._files.mkdir(mode=0o700, exist_ok=True)
                self._volumes.sync()
                launch = Launch(container, self._sources, self._volumes, self._file(container, "log"))
                process = self._runtimes.start(launch)
            except (ConfigError, ApiError, OSError, ValueError) as error:
                status.waiting("CreateContainerConfigError", str(error))
                self._status.publish()
                self._ending.wait(RETRY)
                continue
            started = time.monotonic()
            code = self._supervise(container, status, process)
            logging.info("%s: %s exited with %d", self.name, container["name"], code)
            finished = policy == "Never" or (policy == "OnFailure" and code == 0)
            ending = self._ending.is_set()
            status.exited(code, for_good=not self._keep_pod and (finished or ending))
            if not finished and not ending:
                crashed_early = time.monotonic() - started < MAX_BACK_OFF
                back_off = min(back_off * 2, MAX_BACK_OFF) if crashed_early else RETRY
                status.waiting("CrashLoopBackOff", f"restarting in {back_off}s")
                self._status.publish()
                self._ending.wait(back_off)

    def _supervise(self, container: Json, status: ContainerStatus, process: Process) -> int:
        """Returns the exit code as a container runtime gives it."""
        child = process.child
        logging.info("%s: %s started as %d on %s", self.name, container["name"], child.pid, self.ip)
        pid_file, noted_pid = self._file(container, "pid"), None
        status.running()
        readiness = Readiness(container, self.ip)
        refresh_at = time.monotonic() + VOLUME_REFRESH
        while child.poll() is None and not self._ending.wait(TICK_WHEN_READY if status.ready else TICK):
            if (pid := process.pid()) != noted_pid:
                write_atomically(pid_file, f"{pid}\n".encode())
                noted_pid = pid
            status.ready = readiness.poll()
            self._status.publish()
            if time.monotonic() >= refresh_at:
                refresh_at = time.monotonic() + VOLUME_REFRESH
                # Like a kubelet, keep the old files while a source is missing.
                with suppress(ConfigError, ApiError, OSError):
                    self._volumes.sync()
        if child.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(process.pid(), signal.SIGTERM)
        while child.poll() is None and time.monotonic() < self._kill_at:
            time.sleep(TICK)
        child.kill()
        code = child.wait()
        pid_file.unlink(missing_ok=True)
        return code if code >= 0 else 128 - code

    def _remove(self) -> None:
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": self._pod["metadata"]["uid"]}}
        while not self._keep_pod:
            try:
                self._api.call("DELETE", self._path, options)
                return
            except ApiError as error:
                if error.status in (404, 409):
                    return
                time.sleep(RETRY)
