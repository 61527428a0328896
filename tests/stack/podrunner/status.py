"""Keeps a Pod's status in step with its processes."""

import logging
import threading
import time

from .api import Api, ApiError, Json


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


class ContainerStatus:
    def __init__(self, container: Json, earlier: list[Json]) -> None:
        self._container = container
        # A Pod has a status already when the runner itself was restarted.
        before = next((status for status in earlier if status["name"] == container["name"]), {})
        self._restarts: int = before.get("restartCount", 0)
        self._started = now()
        self._state: Json = {"waiting": {"reason": "ContainerCreating"}}
        self._last_state: Json = {}
        self.has_run = "running" in before.get("state", {})
        self.ready = False
        self.final_code: int | None = None

    def waiting(self, reason: str, message: str) -> None:
        self._leave_state({"waiting": {"reason": reason, "message": message}})

    def running(self) -> None:
        self._restarts += self.has_run
        self.has_run, self._started = True, now()
        self._leave_state({"running": {"startedAt": self._started}})

    def exited(self, code: int, for_good: bool) -> None:
        self.ready = False
        ending = {"exitCode": code, "reason": "Error" if code else "Completed"}
        self._state = {"terminated": ending | {"startedAt": self._started, "finishedAt": now()}}
        if for_good:
            self.final_code = code

    def _leave_state(self, state: Json) -> None:
        if "terminated" in self._state:
            self._last_state = self._state
        self._state = state

    def render(self) -> Json:
        return {
            "name": self._container["name"],
            "image": self._container["image"],
            "imageID": "",
            "ready": self.ready,
            "started": "running" in self._state,
            "restartCount": self._restarts,
            "state": self._state,
            "lastState": self._last_state,
        }


class Status:
    def __init__(self, api: Api, path: str, pod: Json, ip: str) -> None:
        self._api = api
        self._path = path
        self._pod = pod
        self._ip = ip
        earlier = pod["status"].get("containerStatuses", [])
        self.init_containers = [ContainerStatus(each, []) for each in pod["spec"].get("initContainers", [])]
        self.containers = [ContainerStatus(each, earlier) for each in pod["spec"]["containers"]]
        self._created = self._ready_changed = now()
        self._ready = False
        self._written: Json = {}
        self._lock = threading.Lock()

    def phase(self) -> str:
        codes = [container.final_code for container in self.containers]
        if None not in codes:
            return "Failed" if any(codes) else "Succeeded"
        if any(container.has_run for container in self.containers):
            return "Running"
        return str(self._pod["status"]["phase"])

    def publish(self) -> bool:
        """Writes the status if it changed. False means that it is worth calling again."""
        with self._lock:
            status = self._render()
            if status != self._written:
                # The uid keeps this off a later Pod of the same name.
                patch = {"metadata": {"uid": self._pod["metadata"]["uid"]}, "status": status}
                try:
                    self._api.call("PATCH", f"{self._path}/status", patch)
                except ApiError as error:
                    if not 400 <= error.status < 429:
                        return False
                    logging.warning("%s: %s", self._path, error)
                self._written = status
        return True

    def _render(self) -> Json:
        is_ready = all(container.ready for container in self.containers)
        if is_ready != self._ready:
            self._ready, self._ready_changed = is_ready, now()
        steady = {"status": "True", "lastTransitionTime": self._created}
        ready = {"status": str(self._ready), "lastTransitionTime": self._ready_changed}
        return {
            "phase": self.phase(),
            "startTime": self._pod["status"].get("startTime", self._created),
            "podIP": self._ip,
            "podIPs": [{"ip": self._ip}],
            "conditions": [
                {"type": "PodScheduled"} | steady,
                {"type": "Initialized"} | steady,
                {"type": "ContainersReady"} | ready,
                {"type": "Ready"} | ready,
            ],
            "initContainerStatuses": [container.render() for container in self.init_containers],
            "containerStatuses": [container.render() for container in self.containers],
        }
