"""An operator in a file, whose kinds have a group of their own, so that tests can share the servers."""

from wireloom.loading.operators import load_apps
from wireloom.manifests.crds import crds_of

_SOURCE = """
from wireloom import App, Kind, Model, Resource

class Spec(Model):
{fields}

class Status(Model):
    free: int | None = None

class Rack(Resource, api_version="{group}/{version}", {options}):
    spec: Spec
    status: Status = Status()

app = App()

@app.controller(Rack)
def rack(ctx, key):
    pass
"""


class Racks:
    def __init__(self, installation):
        self._folder = installation.folder
        self._count = 0
        self.group = f"{installation.name}.example.com"
        self.crd_name = f"racks.{self.group}"

    def release(self, *fields, version="v1", options=""):
        """The path of an APP whose Rack has these fields in its spec."""
        self._count += 1
        path = self._folder / f"racks_{self.group.partition('.')[0][5:]}_{self._count}.py"
        lines = "\n".join(f"    {name}: int | None = None" for name in fields)
        path.write_text(_SOURCE.format(fields=lines, group=self.group, version=version, options=options))
        return str(path)

    def crd(self, *fields, **options):
        [crd] = crds_of(load_apps([self.release(*fields, **options)], {}))
        return crd
