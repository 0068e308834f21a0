"""The model counter Ganak (Sharma, Roy, Soos and Meel 2019) as an engine."""
