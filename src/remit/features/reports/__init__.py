"""Reports: what the ledger says of past work. They only read, and add nothing to a task."""

from remit.adapters.services import Services
from remit.kernel.feature import Feature


def feature(services: Services) -> Feature:
    return Feature()
