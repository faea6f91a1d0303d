import asyncio
import gzip
import zlib

from hypothesis import given
from hypothesis import strategies as st

from hazegrid.pipeline.api.stream.compression import gzipped


@given(st.lists(st.binary() | st.binary().map(lambda data: b"id: 1\ndata: " + data * 50)))
def test_each_event_can_be_read_as_it_comes_and_the_whole_is_a_gzip_file(events):
    async def source():
        for event in events:
            yield event

    async def sent():
        return [chunk async for chunk in gzipped(source())]

    chunks, reader = asyncio.run(sent()), zlib.decompressobj(wbits=31)
    assert [reader.decompress(chunk) for chunk in chunks] == [b"", *events, b""]
    assert gzip.decompress(b"".join(chunks)) == b"".join(events)
