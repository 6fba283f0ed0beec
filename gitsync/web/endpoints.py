"""What `run --listen` serves: probes, metrics and the push webhook."""

from collections.abc import Callable

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from gitsync.web.hooks import HookTarget, route
from gitsync.web.metrics import Metrics

_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def endpoints(*, ready: Callable[[], bool], metrics: Metrics, hook: HookTarget) -> Starlette:
    async def healthz(_: Request) -> Response:  # needs no worker thread, so a flood of hooks cannot fail it
        return PlainTextResponse("ok\n")

    def readyz(_: Request) -> Response:
        return PlainTextResponse("ok\n") if ready() else PlainTextResponse("not ready\n", 503)

    def scrape(_: Request) -> Response:
        return Response(metrics.text(), media_type=_METRICS_TYPE)

    routes = [Route("/healthz", healthz), Route("/readyz", readyz), Route("/metrics", scrape), route(hook)]
    return Starlette(routes=routes)
