from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import obstore.store
import pytest

from hazegrid.storage.store import Conflict, check_conditional_writes, open_store
from tests.support.processes import free_ports, hazegrid


@pytest.fixture(params=["folder", pytest.param("s3", marks=pytest.mark.s3)])
def store(request, tmp_path, monkeypatch):
    if request.param == "folder":
        return open_store(str(tmp_path))
    for name, value in request.getfixturevalue("s3").items():
        monkeypatch.setenv(name, value)
    return open_store(f"s3://hazegrid/{tmp_path.name}")


def test_objects_come_back_and_go(store):
    store.put("a/b/one", b"1")
    store.put("a/two", b"2")
    store.put("a/two", b"22")
    assert (store.get("a/two"), store.get("a/none")) == (b"22", None)
    assert (store.names("a"), store.names("none")) == (["b", "two"], [])
    store.delete("a/two")
    store.delete("a/two")
    assert store.names("a") == ["b"]


def test_a_region_may_be_named_in_any_script(store):
    store.put("regions/北京/latest", b"1")
    assert store.names("regions") == ["北京"]
    assert store.get("regions/北京/latest") == b"1"


def test_a_conditional_write_fences_a_former_owner(store):
    first = store.swap("state", b"first", None)
    with pytest.raises(Conflict):
        store.swap("state", b"also first", None)
    second = store.swap("state", b"second", first)
    with pytest.raises(Conflict):
        store.swap("state", b"late", first)
    assert store.get_tagged("state") == (b"second", second)


def test_one_of_many_racing_writers_wins(store):
    tag = store.swap("state", b"start", None)

    def wins(number):
        try:
            return bool(store.swap("state", b"%d" % number, tag))
        except Conflict:
            return False

    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(wins, range(8)))
    assert sum(results) == 1
    assert store.get("state") == b"%d" % results.index(True)


def test_deleting_by_prefix_spares_the_neighbours(store):
    for name in ("a9", "b1", "b1x", "b1y", "b2"):
        store.put(f"named/{name}", b"")
    for prefix in ("b1", "b0", "z"):
        store.delete_named("named", prefix)
    assert store.names("named") == ["a9", "b2"]


def test_old_objects_are_swept(store):
    store.put("photos/one", b"123")
    store.delete_older("photos", datetime.now(UTC) - timedelta(hours=1))
    assert store.size("photos/one") == 3
    store.delete_older("photos", datetime.now(UTC) + timedelta(hours=1))
    assert store.size("photos/one") is None


def test_an_object_bears_the_time_of_its_writing(store):
    store.put("stamped", b"")
    assert abs(store.written_at("stamped") - datetime.now(UTC)) < timedelta(minutes=1)


@pytest.mark.s3
@pytest.mark.parametrize("store", ["s3"], indirect=True)
def test_no_deletion_leaves_an_empty_folder_for_seaweedfs_to_remove(store, tmp_path):
    bucket = obstore.store.S3Store.from_url(f"s3://hazegrid/{tmp_path.name}")
    deletions = {
        "one": lambda folder: store.delete(f"{folder}/photo"),
        "named": lambda folder: store.delete_named(folder, "ph"),
        "old": lambda folder: store.delete_older(folder, datetime.now(UTC) + timedelta(hours=1)),
    }
    for folder, delete in [*deletions.items()] * 2:
        store.put(f"{folder}/photo", b"1")
        delete(folder)
        assert store.names(folder) == []
        assert [each["size"] for each in bucket.list(folder).collect()] == [0]


def test_a_sound_store_passes_the_check_of_replicas_that_start_together(store):
    with ThreadPoolExecutor(4) as pool:
        assert len([*pool.map(check_conditional_writes, [store] * 8)]) == 8


@pytest.mark.kafka
@pytest.mark.parametrize("ignored", ["If-Match", "If-None-Match"])
def test_a_service_does_not_start_on_a_store_that_ignores_a_condition(brokers, ignored):
    class Careless(BaseHTTPRequestHandler):
        def do_PUT(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200 if ignored in self.headers else 412)
            self.send_header("ETag", '"1"')
            self.send_header("Content-Length", "0")
            self.end_headers()

    (port,) = free_ports(1)
    env = {
        "HAZEGRID_BROKERS": brokers,
        "HAZEGRID_STORE": "s3://hazegrid",
        "AWS_ENDPOINT": f"http://127.0.0.1:{port}",
        "AWS_ALLOW_HTTP": "true",
        "AWS_ACCESS_KEY_ID": "tests",
        "AWS_SECRET_ACCESS_KEY": "only-on-loopback",
    }
    with HTTPServer(("127.0.0.1", port), Careless) as server, ThreadPoolExecutor(1) as pool:
        pool.submit(server.serve_forever)
        try:
            assert f"ignores {ignored} on writes" in hazegrid("run", "fuser", env=env, expect=1)
        finally:
            server.shutdown()
