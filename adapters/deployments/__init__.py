"""The bundled deployments for `crashtest`: each folder here is a deployment file and the few lines that it runs."""

from .catalogue import DEPLOYMENTS, BundledDeployment, bundled_deployment

__all__ = ["DEPLOYMENTS", "BundledDeployment", "bundled_deployment"]
