from tests.support.console import serve
from tests.support.duties import desk

__all__ = ["desk", "serve"]
