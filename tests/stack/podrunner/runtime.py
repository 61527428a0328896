"""Starts a container's process: as a local program, or inside its image's files under bubblewrap."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from .api import Json
from .command import command_line, environment
from .sources import ConfigError, Sources
from .volumes import TOKEN_MOUNT, Volumes, write_atomically


@dataclass
class Launch:
    container: Json
    sources: Sources
    volumes: Volumes
    log: Path


@dataclass
class Process:
    child: subprocess.Popen[bytes]
    is_sandboxed: bool

    def pid(self) -> int:
        """Of the container's own program. Bubblewrap passes no signal on to it."""
        own = self.child.pid
        if not self.is_sandboxed:
            return own
        try:
            return int(Path(f"/proc/{own}/task/{own}/children").read_text().split()[0])
        except (OSError, IndexError):
            return own


class Runtimes:
    def __init__(self, search_path: str, images: Path | None) -> None:
        self._search_path = search_path
        self._images = images

    def start(self, launch: Launch) -> Process:
        if self._images is None:
            return Process(self._locally(launch), is_sandboxed=False)
        image = self._images / launch.container["image"].partition(":")[0]
        return Process(_in_image(image, launch), is_sandboxed=True)

    def _locally(self, launch: Launch) -> subprocess.Popen[bytes]:
        home = launch.volumes.root
        declared = environment(launch.container, launch.sources, launch.volumes.rewrite)
        program, *args = command_line(launch.container, declared, launch.volumes.rewrite)
        executable = shutil.which(program, path=self._search_path)
        if executable is None:
            raise ConfigError(f"{program} is not on the stack's PATH")
        env = {"PATH": self._search_path, "HOME": str(home), "HOSTNAME": launch.sources.field("metadata.name")}
        if "SSL_CERT_FILE" in os.environ:
            env["SSL_CERT_FILE"] = os.environ["SSL_CERT_FILE"]
        if launch.volumes.wants_token:
            write_atomically(home / "kubeconfig", json.dumps(launch.sources.kubeconfig()).encode())
            env["KUBECONFIG"] = str(home / "kubeconfig")
        return _spawn([executable, *args], env | declared, launch)


def _in_image(image: Path, launch: Launch) -> subprocess.Popen[bytes]:
    """With the image's user and environment, its files read-only, and no others but the mounts."""
    config = json.loads((image / "config.json").read_text())["OCIv1"]["config"]
    user, group = config["User"].split(":")
    server = urlsplit(launch.sources.server)
    env = dict(variable.split("=", 1) for variable in config["Env"])
    env |= {"KUBERNETES_SERVICE_HOST": str(server.hostname), "KUBERNETES_SERVICE_PORT": str(server.port)}
    env |= environment(launch.container, launch.sources, str)
    sandbox = ["bwrap", "--die-with-parent", "--ro-bind", str(image / "rootfs"), "/", "--chdir", "/"]
    sandbox += ["--dev", "/dev", "--ro-bind", "/proc", "/proc", "--ro-bind", "/etc/hosts", "/etc/hosts"]
    (image / "rootfs/etc/hosts").touch()
    os.chown(launch.volumes.root, int(user), int(group))
    for mount in launch.container.get("volumeMounts", []):
        path = mount["mountPath"]
        folder = launch.volumes.token_folder() if path == TOKEN_MOUNT else launch.volumes.folder(path)
        os.chown(folder, int(user), int(group))
        # A runtime makes the mount points, too. In Debian, /var/run is a link that would lead out of the image.
        inside = path.replace("/var/run/", "/run/")
        (image / "rootfs" / inside.lstrip("/")).mkdir(parents=True, exist_ok=True)
        sandbox += ["--ro-bind" if mount.get("readOnly") else "--bind", str(folder), inside]
    as_user = [f"--reuid={user}", f"--regid={group}", "--clear-groups", "--no-new-privs"]
    return _spawn([*as_user, *sandbox, *command_line(launch.container, env, str)], env, launch)


def _spawn(words: list[str], env: dict[str, str], launch: Launch) -> subprocess.Popen[bytes]:
    with open(launch.log, "ab") as log:
        # The parent-death signal leaves no process behind, however the runner ends.
        return subprocess.Popen(
            ["setpriv", "--pdeathsig=KILL", *words],
            env=env,
            cwd=launch.volumes.root,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
