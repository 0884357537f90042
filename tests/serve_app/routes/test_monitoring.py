"""/healthz and /readyz."""

from classpulse.cluster.local.ports import find_free_port
from tests.serve_app.samples import PASSWORD
from tests.service.samples import create_client


def test_probes_distinguish_liveness_from_readiness(api, settings, store):
    assert (api.get("/healthz").status_code, api.get("/readyz").status_code) == (200, 503)
    store.mark_ready(10)
    assert api.get("/readyz").status_code == 200
    disconnected_api = create_client(
        settings, redis_url=f"redis://:{PASSWORD}@127.0.0.1:{find_free_port()}"
    )
    responses = [disconnected_api.get(path) for path in ("/healthz", "/readyz", "/v1/cameras")]
    assert [response.status_code for response in responses] == [200, 503, 503]
    assert PASSWORD not in responses[2].text
