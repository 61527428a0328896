"""The command line."""

import argparse
import logging
import signal
import sys
from pathlib import Path

from .api import Api
from .node import Node
from .runtime import Runtimes


def main() -> None:
    parser = argparse.ArgumentParser(prog="podrunner")
    parser.add_argument("--server", required=True, help="the API server's URL")
    parser.add_argument("--ca", required=True, type=Path, help="the CA of its certificate")
    parser.add_argument("--token-file", required=True, type=Path, help="an administrator's token")
    parser.add_argument("--root", required=True, type=Path, help="holds NAMESPACE/POD/{pid,log}")
    parser.add_argument("--path", required=True, help="the PATH that pods get")
    parser.add_argument("--ready-file", required=True, type=Path, help="created once Pods are listed")
    parser.add_argument("--images", type=Path, help="holds IMAGE/{rootfs,config.json}, to run pods from")
    args = parser.parse_args()

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    api = Api(args.server, args.ca, args.token_file.read_text().strip())
    node = Node(api, args.root, Runtimes(args.path, args.images))
    try:
        node.run(args.ready_file)
    finally:
        node.shut_down()


if __name__ == "__main__":
    main()
