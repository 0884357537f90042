from classpulse.inputs.camera_list import build_camera_request, read_camera_rows


def test_camera_and_room_names_are_unicode_normalized(write_table):
    composed, decomposed = "Z\u00fcrich", "Zu\u0308rich"
    (row,) = read_camera_rows(write_table(f"id,room,url\n{decomposed},{decomposed},simulated\n"))
    assert (build_camera_request(row)["id"], build_camera_request(row)["room"]) == (
        composed,
        composed,
    )


def test_invisible_spaces_are_removed_from_names_and_video_options_are_read(write_table):
    text = "Camera ID,Room,URL,Rotation (degrees),Pixel aspect,FPS\n"
    text += "fr\u200bont,Ro\u200dom\u00a07,simulated,-90,2:1,n/a\n"
    (row,) = read_camera_rows(write_table(text))
    expected = {"id": "front", "room": "Room 7", "url": "simulated"}
    assert build_camera_request(row) == expected | {"rotation": 270, "pixel_aspect": 2}
