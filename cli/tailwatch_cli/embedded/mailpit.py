"""Mailpit, which catches email and shows it on a page instead of sending it on."""

from pathlib import Path

from tailwatch_cli.embedded import loopback, programs
from tailwatch_cli.embedded.files import private_dir
from tailwatch_cli.embedded.process import Command, plain_environment
from tailwatch_cli.embedded.supervisor import Supervisor


def start(supervisor: Supervisor, folder: Path, smtp_port: int, http_port: int) -> tuple[str, str]:
    """Starts the catcher and returns its SMTP and HTTP URLs."""
    executable = programs.install(supervisor, programs.MAILPIT) / "mailpit"
    supervisor.report("Starting the mail catcher")
    argv: list[str | Path] = [executable, "--database", "mail.db"]
    argv += [f"--smtp={loopback.HOST}:{smtp_port}", f"--listen={loopback.HOST}:{http_port}"]
    argv += ["--disable-version-check", "--smtp-disable-rdns"]
    command = Command("mailpit", argv, env=plain_environment(), cwd=private_dir(folder))
    supervisor.start(
        command,
        ready=lambda: loopback.answers(http_port, "/readyz") and loopback.listens(smtp_port),
    )
    return f"smtp://{loopback.HOST}:{smtp_port}", loopback.url(http_port)
