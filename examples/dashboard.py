"""A dashboard on the Kafka topic: a line for each new map, with its worst cell.

python examples/dashboard.py 127.0.0.1:9092 [TOPIC]
"""

import asyncio
import json
import sys
from collections import defaultdict

from aiokafka import AIOKafkaConsumer


async def main(brokers: str, topic: str = "hazegrid.inference") -> None:
    # By region and cell: its newest hour and revision, and its value or why it has none to trust.
    maps: dict[str, dict[int, tuple[tuple[str, int], float | str]]] = defaultdict(dict)
    changed = set()
    # With no group and from the start, so that every run builds the whole map again.
    consumer = AIOKafkaConsumer(topic, bootstrap_servers=brokers, auto_offset_reset="earliest")
    async with consumer:
        async for record in consumer:
            tile = json.loads(record.value)
            if tile["version"] != 1:
                continue
            region, edition = tile["region"], (tile["time"], tile["revision"])
            cells = maps[region]
            # The topic may still hold tiles from before there were disputes.
            disputes = tile.get("disputed", [False] * len(tile["cells"]))
            columns = tile["cells"], tile["pm25"], tile["stale"], disputes
            for cell, pm25, stale, disputed in zip(*columns, strict=True):
                # Past hours are revised, and after a crash messages come again.
                if cell not in cells or edition > cells[cell][0]:
                    cells[cell] = edition, "stale" if stale else "disputed" if disputed else pm25
                    changed.add(region)
            if tile["last_tile"] and region in changed:
                changed.remove(region)
                values = [value for _, value in cells.values()]
                known = [value for value in values if not isinstance(value, str)]
                air = f"up to {max(known)} µg/m³" if known else "no sure value"
                unsure = f"{values.count('disputed')} disputed, {values.count('stale')} stale"
                print(f"{region} {tile['time']}: {air}, {unsure}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    asyncio.run(main(*sys.argv[1:]))
