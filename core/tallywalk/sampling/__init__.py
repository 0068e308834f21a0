"""The engines that estimate Z by sampling, with an empirical interval."""
