"""The hours that are too old for late data: their archive, backfills, withdrawals and repairs."""
