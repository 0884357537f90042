"""Resolves the room and camera names in request paths to their stored spelling."""

from typing import Any

from fastapi import Depends, Request

from classpulse.store import Store


def create_name_resolver(store: Store) -> Any:
    """Return an application dependency. It runs before authorization, which checks `room`."""

    def resolve_path_names(request: Request) -> None:
        parameters = request.path_params
        if "room" in parameters:
            parameters["room"] = store.resolve_room(parameters["room"])
        camera_parameter = "id" if "/v1/cameras/" in request.scope["path"] else "camera"
        if camera_parameter in parameters:
            parameters[camera_parameter] = store.resolve_camera_id(parameters[camera_parameter])

    return Depends(resolve_path_names)
