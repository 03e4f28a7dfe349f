"""The proxies between the campaign's processes and their services."""

from contextlib import ExitStack

import yaml

from tests.support.proxy import Proxy


class Network(ExitStack):
    """`proxies` has one for each service with a port, and `config` is the project's through them."""

    def __init__(self, project, postgres, registry_port):
        super().__init__()
        self._project = project
        kafka = project.kafka
        proxies = {"broker": Proxy(_port(kafka.behind_proxy), _port(kafka.proxy_address))}
        proxies["registry"] = Proxy(registry_port)
        for service, key in (("ledger", "ledger"), ("warehouse", "landing")):
            if str(project.settings.get(key)).startswith("postgresql:"):
                proxies[service] = Proxy(postgres.port)
        self.proxies = {service: self.enter_context(proxy) for service, proxy in proxies.items()}
        self.config = project.folder / "proxied.yml"

    def write_config(self, **more):
        settings, proxies = self._project.settings | more, self.proxies
        settings["kafka"] = settings["kafka"] | {"bootstrap.servers": self._project.kafka.proxy_address}
        settings["registry"] = {"url": f"http://127.0.0.1:{proxies['registry'].port}"}
        for service, key in (("ledger", "ledger"), ("warehouse", "landing")):
            if service in proxies:
                settings[key] = proxies[service].url(settings[key])
        self.config.write_text(yaml.safe_dump(settings))


def _port(address):
    return int(address.rpartition(":")[2])
