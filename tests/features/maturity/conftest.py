from tests.support.console import serve
from tests.support.duties import desk
from tests.support.panel import hold

__all__ = ["desk", "hold", "serve"]
