"""What the clouds' tools write, under the comments that name them in docs/credentials.md."""

import shlex

from support.kube.configs import PLANTED
from support.manual import blocks

EKS = "https://0123ABCD.gr7.eu-west-1.eks.amazonaws.com"
GKE = "https://203.0.113.10"
AKS = "https://prod-0123abcd.hcp.westeurope.azmk8s.io:443"
ROLE = "arn:aws:iam::111122223333:role/wireloom"


def manual_rules():
    lines = "".join(blocks("credentials.md", "sh")).splitlines()
    pairs = zip(lines[::2], lines[1::2], strict=True)
    return {comment.removeprefix("# "): shlex.split(flag)[1] for comment, flag in pairs}


def _exec(line, cluster_info=False, **env):
    """With the nulls and defaults that client-go writes."""
    command, *args = line.split()
    return {
        "apiVersion": "client.authentication.k8s.io/v1beta1",
        "command": command,
        "args": args or None,
        "env": [{"name": name, "value": value} for name, value in env.items()] or None,
        "installHint": f"\nInstall {command}.\n",
        "interactiveMode": "IfAvailable",
        "provideClusterInfo": cluster_info,
    }


def _with_and_without_profile(line, **env):
    return EKS, [_exec(line, **env), _exec(line, **env, AWS_PROFILE="fleet")]


_AWS = "aws --region eu-west-1 eks get-token --cluster-name prod --output json"
_EKSCTL = "aws eks get-token --output json --cluster-name prod --region eu-west-1"
_REGIONAL = {"AWS_STS_REGIONAL_ENDPOINTS": "regional"}
_KUBELOGIN = "kubelogin get-token --login {} --server-id 6dae42f8-4368-4678-94ff-3960e28e3630"
_SPN = f"{_KUBELOGIN.format('spn')} --client-id app --tenant-id ours --environment AzurePublicCloud"
_PRINCIPAL = {"AZURE_CLIENT_ID": "app", "AZURE_CLIENT_SECRET": PLANTED}

KUBECONFIGS = {
    "aws eks update-kubeconfig": _with_and_without_profile(_AWS),
    "aws eks update-kubeconfig --role-arn": _with_and_without_profile(f"{_AWS} --role {ROLE}"),
    "eksctl": _with_and_without_profile(_EKSCTL, **_REGIONAL),
    "eksctl, with a role": _with_and_without_profile(f"{_EKSCTL} --role-arn {ROLE}", **_REGIONAL),
    "eksctl, if it found aws-iam-authenticator": _with_and_without_profile(
        "aws-iam-authenticator token -i prod", **_REGIONAL, AWS_DEFAULT_REGION="eu-west-1"
    ),
    "Cluster API's user kubeconfig": (EKS, [_exec("aws-iam-authenticator token -i prod")]),
    "Cluster API's user kubeconfig, with tokenMethod: aws-cli": (
        EKS,
        [_exec("aws eks get-token --cluster-name prod")],
    ),
    "gcloud container clusters get-credentials": (GKE, [_exec("gke-gcloud-auth-plugin", cluster_info=True)]),
    "gcloud, with container/use_application_default_credentials": (
        GKE,
        [_exec("gke-gcloud-auth-plugin --use_application_default_credentials", cluster_info=True)],
    ),
    "kubelogin convert-kubeconfig -l spn": (AKS, [_exec(_SPN, **_PRINCIPAL), _exec(_SPN)]),
    "kubelogin convert-kubeconfig -l spn --client-id --client-secret": (
        AKS,
        [_exec(f"{_SPN} --client-secret {PLANTED}")],
    ),
    "kubelogin convert-kubeconfig -l workloadidentity": (AKS, [_exec(_KUBELOGIN.format("workloadidentity"))]),
}

_AZURE = {"AAD_ENVIRONMENT_NAME": "AzurePublicCloud", "AAD_LOGIN_METHOD": "spn", "AZURE_TENANT_ID": "ours"}
# The server, the config, and the command that should run.
ARGO_CD = {
    "awsAuthConfig, with roleARN": (
        EKS,
        {"awsAuthConfig": {"clusterName": "prod", "roleARN": ROLE}},
        f"aws eks get-token --cluster-name prod --role-arn {ROLE}",
    ),
    "argocd-k8s-auth gcp": (
        GKE,
        {"execProviderConfig": {"command": "argocd-k8s-auth", "args": ["gcp"]}},
        "argocd-k8s-auth gcp",
    ),
    "argocd-k8s-auth azure, with a service principal": (
        AKS,
        {"execProviderConfig": {"command": "argocd-k8s-auth", "args": ["azure"], "env": _AZURE | _PRINCIPAL}},
        "argocd-k8s-auth azure",
    ),
}
