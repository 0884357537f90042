"""Print the API's OpenAPI document, from which web/ generates its types. It needs no Redis."""

import json
import re
from typing import Any

from classpulse.schemas.settings import Settings
from classpulse.serve_app.api import create_api


def remove_request_defaults(document: dict[str, Any]) -> None:
    """openapi-typescript makes a property with a default required, which suits responses only."""
    bodies = [
        operation.get("requestBody")
        for operations in document["paths"].values()
        for operation in operations.values()
    ]
    for name in re.findall(r"#/components/schemas/([\w-]+)", json.dumps(bodies)):
        for schema in document["components"]["schemas"][name].get("properties", {}).values():
            schema.pop("default", None)


if __name__ == "__main__":
    settings = Settings(redis_url="redis://127.0.0.1:9", secret_key="k" * 32, require_token=False)
    openapi_document = create_api(settings).openapi()
    remove_request_defaults(openapi_document)
    print(json.dumps(openapi_document))
