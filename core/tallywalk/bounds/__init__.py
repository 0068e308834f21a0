"""The engines that prove bounds on ln Z."""
