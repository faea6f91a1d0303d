"""Acts as a phone: prints the PM2.5 at a position, sends a photo, and prints the photo's outcome.

pip install httpx
python examples/phone.py http://127.0.0.1:8000 39.91 116.40 sky.jpg [2025-03-01T08:30+08:00]
"""

import sys
import time
from pathlib import Path

import httpx

TOKEN = Path("device-token")  # reused, because a device's trust grows with its history


def checked(response: httpx.Response) -> dict:
    if response.is_error:
        sys.exit(f"The request failed: {response.text}")
    return response.json()


def main(url: str, lat: str, lon: str, photo: str, taken: str = "") -> None:
    place = {"lat": lat, "lon": lon}
    with httpx.Client(base_url=url, timeout=60) as server:
        air = checked(server.get("/v1/estimate", params=place))
        if air["stale"]:
            print("There is no current data here.")
        else:
            print(f"{air['pm25']} µg/m³ ({air['low']} to {air['high']}): {air['level_name']}")
            if air["disputed"]:
                print(f"Disputed: {air['dispute_reason']}")
            print(air["advice"]["everyone"])

        if not TOKEN.exists():
            registration = checked(server.post("/v1/devices"))
            print(registration["privacy"])
            TOKEN.touch(mode=0o600)
            TOKEN.write_text(registration["token"])
        server.headers["Authorization"] = f"Bearer {TOKEN.read_text()}"

        # With no time given, the server reads the photo's EXIF.
        form = place | ({"time": taken} if taken else {})
        files = {"photo": Path(photo).read_bytes()}
        receipt = checked(server.post("/v1/photos", data=form, files=files))
        for _ in range(120):
            if (outcome := checked(server.get(receipt["outcome"])))["code"] != "pending":
                break
            time.sleep(0.5)
        print(f"Your photo ({outcome['code']}): {outcome['reason']}")


if __name__ == "__main__":
    if len(sys.argv) not in (5, 6):
        sys.exit(__doc__)
    main(*sys.argv[1:])
