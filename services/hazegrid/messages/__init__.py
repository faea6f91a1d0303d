"""The private messages, by the topic that they go to. `Region.hour_of` counts their hours."""
