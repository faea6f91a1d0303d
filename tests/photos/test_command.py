import json

from hazegrid.cli.photos import photos
from tests.photos.pictures import encoded, exif, skyline

BEIJING = {"lat": ("N", 39.0, 54.0, 0.0), "lon": ("E", 116.0, 24.0, 0.0)}


def test_a_line_per_file_whatever_is_wrong_with_the_others(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    city, _ = skyline()
    files = {
        "notes.txt": b"hello",
        "./noon.jpg": encoded(city, exif=exif("2014:11:20 12:00:00", "+08:00", **BEIJING)),
        "late.jpg": encoded(city, exif=exif("2014:11:20 22:00:00", "+08:00", **BEIJING)),
        "no-zone.jpg": encoded(city, exif=exif("2014:11:20 22:00:00", **BEIJING)),
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)

    photos(["missing.jpg", ".", *files])

    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [(x["file"], x["accepted"], x["code"], len(x["features"])) for x in lines] == [
        ("missing.jpg", False, "unreadable", 0),
        (".", False, "unreadable", 0),
        ("notes.txt", False, "unreadable", 0),
        ("./noon.jpg", True, None, 30),
        ("late.jpg", False, "night", 30),
        ("no-zone.jpg", True, None, 30),
    ]
    assert lines[0]["reason"] == "the file cannot be read: No such file or directory"
    assert lines[3]["reason"] is None
