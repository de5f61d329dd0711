"""The services that `tailwatch up` installs and runs on this machine."""
