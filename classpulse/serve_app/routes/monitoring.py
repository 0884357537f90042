"""Prometheus metrics and the liveness and readiness probes."""

from fastapi import APIRouter, HTTPException, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from classpulse.serve_app.auth import MetricsAccess
from classpulse.serve_app.metrics import render_metrics
from classpulse.serve_app.room_queries import RoomQueries


def create_monitoring_router(queries: RoomQueries) -> APIRouter:
    router = APIRouter()

    @router.get("/metrics", response_class=Response)
    def get_metrics(access: MetricsAccess) -> Response:
        """Prometheus text format. A token limited to rooms gets only those rooms' series."""
        return Response(render_metrics(queries, access), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @router.get("/healthz")
    async def check_health() -> dict[str, str]:
        """200 while the API responds."""
        return {"status": "ok"}

    @router.get("/readyz")
    def check_readiness() -> dict[str, str]:
        """200 if Redis responds and the stream consumers are running; 503 otherwise."""
        if not queries.store.is_ready():
            raise HTTPException(503, "The actors are not running yet.")
        return {"status": "ready"}

    return router
