"""Hours too old for late data: their archive, and how operators load, withdraw and mend them."""
