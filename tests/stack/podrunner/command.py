"""Works out a container's environment and command line."""

import re
from collections.abc import Callable

from .api import Json
from .sources import ConfigError, Sources

# Points each path in a text at where the process will find it.
Rewrite = Callable[[str], str]


def environment(container: Json, sources: Sources, rewrite: Rewrite) -> dict[str, str]:
    env: dict[str, str] = {}
    for group in container.get("envFrom", []):
        kind = "secret" if "secretRef" in group else "configMap"
        ref = group[f"{kind}Ref"]
        for key, data in sources.data(kind, ref["name"], ref.get("optional", False)).items():
            env[group.get("prefix", "") + key] = data.decode()
    for variable in container.get("env", []):
        if "valueFrom" not in variable:
            env[variable["name"]] = _expand(rewrite(variable.get("value", "")), env)
        elif (value := _look_up(variable["valueFrom"], sources)) is not None:
            env[variable["name"]] = value
    return env


def command_line(container: Json, env: dict[str, str], rewrite: Rewrite) -> list[str]:
    # The default is the image's entry point.
    words = container.get("command", ["indexpipe"]) + container.get("args", [])
    return [_expand(rewrite(word), env) for word in words]


def _look_up(source: Json, sources: Sources) -> str | None:
    if "fieldRef" in source:
        return sources.field(source["fieldRef"]["fieldPath"])
    for kind in ("secret", "configMap"):
        if ref := source.get(f"{kind}KeyRef"):
            optional = ref.get("optional", False)
            data = sources.data(kind, ref["name"], optional).get(ref["key"])
            if data is None and not optional:
                raise ConfigError(f'{kind} "{ref["name"]}" has no key "{ref["key"]}"')
            return None if data is None else data.decode()
    raise ConfigError(f"the pod runner does not support {source}")


def _expand(text: str, env: dict[str, str]) -> str:
    """As in Kubernetes, `$$` is a dollar sign and an unknown `$(NAME)` stays as it is."""
    return re.sub(r"\$\$|\$\(([^)]+)\)", lambda ref: env.get(ref[1], ref[0]) if ref[1] else "$", text)
