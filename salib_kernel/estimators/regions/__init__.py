"""Scenario discovery: boxes of the input space in which an event is concentrated."""
