"""How a region's live feeds are doing, for operators and for the trust page."""

from datetime import datetime

from pydantic import BaseModel, Field


class FeedStatus(BaseModel):
    name: str
    newest: datetime | None = Field(
        description="The time of the newest reading or weather that it has given, if any."
    )
    succeeded: datetime | None = Field(description="Its last good poll.")
    failure: str | None = Field(description="The reason, if its last poll failed.")
    left_out: dict[str, int] = Field(description="The rows that its last poll left out, by reason.")
