"""Tallywalk beside other counters and samplers, on the same instances. They come with the `peers` extra."""
