"""Turns rounds into verdicts. Nothing here touches a host."""
