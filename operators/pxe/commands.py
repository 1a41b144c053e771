"""`wireloom pxe ...`"""

import dataclasses
import re
import shutil
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from wireloom import Client, FleetClient, WireloomError, output

from ..kit import names, standalone
from ..kit.options import Format, Kubeconfig, KubeContext, RedisImage, command_group, namespace_option
from ..kit.signals import exit_on_sigterm
from . import install, inventory, machines
from .dhcp_server.dnsmasq_sync import DnsmasqSync
from .dhcp_server.processes import DnsmasqProcesses
from .dnsmasq import CONTROLLER
from .settings import NAMESPACE

commands = command_group("The pxe operator's machines and boot services.")

_namespace_option = partial(namespace_option, "WIRELOOM_PXE_NAMESPACE", "The operator's --pxe-namespace.")
Namespace = Annotated[str, _namespace_option()]


@commands.command("import")
def import_machines(
    file: Annotated[typer.FileBinaryRead, typer.Argument(help="A CSV file, or - for the standard input.")],
    cluster: Annotated[
        str,
        typer.Option("--cluster", "-c", help="For rows that name none. Default: home, if no row names one."),
    ] = "",
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD=HEADING",
            help="Read name, mac, address, cluster, gateway, dns or code from that column, or `ignore` it.",
        ),
    ] = None,
    print_only: Annotated[
        bool, typer.Option("--print", help="Print the objects, and apply nothing.")
    ] = False,
    namespace: Namespace = NAMESPACE,
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
) -> None:
    """Make an IENode and a PXE of each row: name, mac, address, and perhaps cluster, gateway and dns."""
    try:
        choices = list(map(inventory.Choice.parse, column or ()))
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--column") from None
    read = partial(inventory.read, file.read(), choices=choices, fill_blank_clusters=bool(cluster))
    if print_only:
        rows, notes = read(cluster)
        for note in notes:
            output.note(note)
        output.print_manifests(
            obj for row in _of_one_cluster(rows, cluster) for obj in row.objects(namespace)
        )
        return
    with FleetClient(kubeconfig, context=context, manager="wireloom-pxe-import") as fleet:
        registered = fleet.cluster_names()
        rows, notes = read(cluster or registered[0], clusters=registered)
        for note in notes:
            output.note(note)
        machines.add(fleet, rows, namespace)
    print(f"Applied {len(rows)} machine{'s' * (len(rows) > 1)}. `wireloom pxe list` shows their stages.")


def _of_one_cluster(rows: list[inventory.Row], cluster: str) -> list[inventory.Row]:
    """Printed objects name no cluster, so only one cluster's may be printed."""
    named = {row.cluster.lower() for row in rows if row.names_cluster}
    if len(named) > 1:
        if not cluster:
            raise typer.BadParameter(
                f"the rows are for several clusters: choose one of {', '.join(map(repr, sorted(named)))}",
                param_hint="--cluster",
            )
        # Here --cluster only chooses, and a row without a cluster would be printed for each cluster in turn.
        inventory.refuse(
            [f"line {row.line}: the cluster is missing" for row in rows if not row.names_cluster]
        )
    wanted = [row for row in rows if not cluster or row.cluster.lower() == cluster.lower()]
    if not wanted:
        raise WireloomError(f"no row is for cluster {cluster}")
    if named:
        output.note(f"Printing {len(wanted)} of {len(rows)} machines, for cluster {wanted[0].cluster}")
    return wanted


@commands.command("list")
def list_machines(
    cluster: Annotated[str, typer.Option("--cluster", "-c", help="Only this cluster.")] = "",
    format: Format = "table",
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
) -> None:
    """Show each machine's stage, across the fleet."""
    with FleetClient(kubeconfig, context=context, timeout=10) as fleet:
        stages, gaps = machines.stages(fleet, [cluster] if cluster else fleet.cluster_names())
    if format == "json":
        output.print_json(map(dataclasses.asdict, stages))
    else:
        output.print_table(
            ["cluster", "name", "mac", "address", "stage", "detail"], map(dataclasses.astuple, stages)
        )
    if gaps:
        raise WireloomError(f"the list is not whole: {'; '.join(gaps)}")


@commands.command("manifests")
def print_manifests(
    host: Annotated[str, typer.Option(help="The Node that has the server-ip of boot-options.")],
    interface: Annotated[str, typer.Option(help="Its interface on the boot network.")],
    image: Annotated[str, typer.Option(help="One that has `wireloom`, dnsmasq and iPXE's loaders.")],
    nginx_image: Annotated[str, typer.Option(help="For the file server.")] = "docker.io/library/nginx:stable",
    images_path: Annotated[
        str, typer.Option(help="The host's folder that is served as /images.")
    ] = "/srv/images",
    operator: Annotated[
        bool, typer.Option(help="Include the operator's own Deployment. A fleet's members need none.")
    ] = True,
    redis_image: RedisImage = standalone.REDIS_IMAGE,
    metrics_port: Annotated[
        int, typer.Option(min=1024, max=65535, help="The operator's, for /metrics.")
    ] = 9000,
    health_port: Annotated[
        int, typer.Option(min=1024, max=65535, help="The operator's, for /healthz and /readyz.")
    ] = 9001,
    namespace: Namespace = NAMESPACE,
) -> None:
    """Print a site's Secret, ConfigMap and Deployments."""
    if not re.fullmatch(r"[-\w.]{1,15}", interface, re.ASCII):
        raise typer.BadParameter("give one interface's name, such as eth1", param_hint="--interface")
    if not images_path.startswith("/"):
        raise typer.BadParameter("give a path that starts with /", param_hint="--images-path")
    if metrics_port == health_port:
        raise typer.BadParameter("it must differ from --metrics-port", param_hint="--health-port")
    objects = install.site(
        namespace,
        host=host,
        interface=interface,
        image=image,
        nginx_image=nginx_image,
        images_path=images_path,
    )
    if operator:
        objects += standalone.installation(
            "pxe",
            "pxe-controller",
            "wireloom",  # the namespace in which `wireloom cluster add` puts its Secrets
            f"--pxe-namespace={namespace}",
            image=image,
            redis_image=redis_image,
            metrics_port=metrics_port,
            health_port=health_port,
        )
    output.print_manifests(objects)


@commands.command("rbac")
def print_rbac(
    command: Annotated[Literal["import"], typer.Argument(help="Whose roles to print.")],
    service_account: Annotated[
        str,
        typer.Option(
            envvar="WIRELOOM_SERVICE_ACCOUNT",
            metavar="NAMESPACE/NAME",
            help="Whose token is in the cluster's kubeconfig Secret.",
        ),
    ] = "wireloom/wireloom",
    namespace: Namespace = NAMESPACE,
) -> None:
    """Print the roles that let `wireloom pxe import` add machines to a member cluster."""
    place, _, account = service_account.partition("/")
    if not (names.is_valid(place) and names.is_subdomain(account)):
        raise typer.BadParameter("give NAMESPACE/NAME", param_hint="--service-account")
    output.print_manifests(install.importer(namespace, place, account))


@commands.command("dnsmasq")
def run_dnsmasq(
    args: Annotated[list[str] | None, typer.Argument(metavar="[-- ARG...]", help="For dnsmasq.")] = None,
    controller: Annotated[
        str, typer.Option(help="Serve the objects with this spec.controller.")
    ] = CONTROLLER,
    watch_namespace: Annotated[str, _namespace_option(["--watch-namespace"])] = NAMESPACE,
    dhcp: Annotated[bool, typer.Option("--dhcp", hidden=True)] = True,  # only dnsmasq-controller needs it
    kubeconfig: Kubeconfig = None,
    context: KubeContext = None,
) -> None:
    """Run dnsmasq with what the DnsmasqOptions, DhcpHosts and DhcpOptions say, and follow their changes."""
    if not (program := shutil.which("dnsmasq")):
        raise WireloomError("dnsmasq is not on the PATH: install Debian's dnsmasq-base")
    exit_on_sigterm()
    with (
        Client(kubeconfig, context=context, manager="wireloom-pxe-dnsmasq") as client,
        tempfile.TemporaryDirectory() as folder,
    ):
        Path(folder).chmod(0o755)
        with closing(DnsmasqProcesses(Path(folder), program, args or [])) as processes:
            DnsmasqSync(client, watch_namespace, controller, processes).run()
