"""compose.yaml on an engine, set up as the manual has a user do it for `examples/own_image`."""

import json
import os
import shutil

import yaml
from support.api import EXAMPLE, ROOT

from wireloom.local.servers.certificates import SERVICE_ADDRESS

from ..helm import GATE

OWN_IMAGE = ROOT / "examples/own_image"
RUN_AS = 4321  # which the image's /etc/passwd lacks
FLOWER_PASSWORD = 'a$b:c,d #é/"@%20'


class Project:
    """Calling it runs `docker compose`, with `variables` as its .env."""

    def __init__(self, docker, server, folder):
        self.docker, self._folder = docker, folder
        # The server's certificate has this address and loopback's, and a container can reach only this one.
        docker.let_reach(SERVICE_ADDRESS, server.port)
        config = yaml.safe_load(server.kubeconfig_for("admin"))
        config["clusters"][0]["cluster"]["server"] = f"https://{SERVICE_ADDRESS}:{server.port}"
        token = config["users"][0]["user"]["token"]
        plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": "example-login"}
        config["users"][0]["user"] = {"exec": plugin | {"interactiveMode": "Never"}}

        kubeconfig, settings, apps = folder / "kubeconfig", folder / "settings.env", folder / "apps"
        kubeconfig.touch(mode=0o600)
        kubeconfig.write_text(yaml.safe_dump(config))
        settings.write_text(
            f"EXAMPLE_TOKEN={token}\nWIRELOOM_BANNER_TEMPLATE='{{{{ spec.size * 2 }}}} wide'\n"
        )
        apps.mkdir()
        for path in (kubeconfig, apps, shutil.copy(EXAMPLE, apps), shutil.copy(GATE, apps)):
            os.chown(path, RUN_AS, RUN_AS)
        self.variables = {
            "REDIS_PASSWORD": "for-Redis_1.~",
            "FLOWER_PASSWORD": FLOWER_PASSWORD,
            "RUN_AS": f"{RUN_AS}:{RUN_AS}",
            "KUBECONFIG": kubeconfig,
            "APP_FOLDER": apps,
            "APP": "widget.py gate.py /operator/banner.py",
            "IMAGE_FOLDER": OWN_IMAGE.relative_to(ROOT),
            "SETTINGS_FILE": settings,
            "INSTALLATION": "shop",
            "COMPOSE_PROFILES": "webhook",
            "WEBHOOK_URL": f"https://127.0.0.1:{docker.publish(9443)}",
        }

    def arguments(self, **changed):
        variables = self._folder / ".env"
        variables.write_text(
            "".join(f"{name}='{value}'\n" for name, value in (self.variables | changed).items())
        )
        return "compose", f"--file={ROOT / 'compose.yaml'}", f"--env-file={variables}"

    def __call__(self, *args, **changed):
        return self.docker(*self.arguments(**changed), *args)

    def containers(self):
        """What `docker inspect` says of each, by names such as worker-1."""
        ids = self.docker("ps", "--all", "--quiet", "--filter=label=com.docker.compose.oneoff=False").split()
        found = json.loads(self.docker("inspect", *ids)) if ids else []
        return {one["Name"].removeprefix("/wireloom-"): one for one in found}

    def health(self):
        return {name: one["State"]["Health"] for name, one in self.containers().items()}

    def program_of(self, name):
        """The id of the container's main process, which is the first child of its init."""
        init = self.containers()[name]["State"]["Pid"]
        rows = map(str.split, self.docker("top", f"wireloom-{name}", "-o", "pid,ppid").splitlines())
        return next(pid for pid, parent in rows if parent == str(init))
