"""Runs the checks in order. One that rests on a broken part is skipped, so causes stand out."""

from collections.abc import Callable, Iterator

from tailwatch.ops.doctor.configuration import check_security, check_settings
from tailwatch.ops.doctor.outcomes import Note, Notes, Status, cause, problem

Check = Callable[[], Notes]


def examine() -> Iterator[tuple[str, Note]]:
    """Each note with its check's name, as soon as it is known."""
    notes = notes_of(check_settings)
    yield from (("settings", note) for note in notes)
    if not _is_broken(notes):
        yield from examine_started()


def examine_started() -> Iterator[tuple[str, Note]]:
    broken_by: dict[str, str] = {}
    for name, check, needs in _checks():
        if culprit := next((broken_by[each] for each in needs if each in broken_by), None):
            broken_by[name] = culprit
            yield name, Note(Status.SKIPPED, f"Not checked. Fix {culprit} first.")
            continue
        notes = notes_of(check)
        if _is_broken(notes):
            broken_by[name] = name
        yield from ((name, note) for note in notes)


def _checks() -> list[tuple[str, Check, tuple[str, ...]]]:
    # Models can be imported only once Django has started.
    from tailwatch.ops.doctor import database, machine, processes, services, work

    return [
        ("security", check_security, ()),
        ("programs", machine.check_programs, ()),
        ("disks", machine.check_disks, ()),
        ("artifacts", machine.check_artifacts, ()),
        ("database", database.check_database, ()),
        ("migrations", database.check_migrations, ("database",)),
        ("encryption", database.check_encryption, ("migrations",)),
        ("administrator", database.check_administrator, ("migrations",)),
        ("redis", processes.check_redis, ()),
        ("workers", processes.check_workers, ("redis",)),
        ("scheduler", processes.check_scheduler, ("redis",)),
        ("web", services.check_web, ()),
        ("mail", services.check_mail, ()),
        ("prometheus", services.check_prometheus, ()),
        ("steps", work.check_steps, ("migrations",)),
        ("logs", work.check_logs, ("migrations", "artifacts")),
        ("projects", work.check_projects, ("migrations",)),
        ("forges", work.check_forges, ("migrations",)),
        ("fleets", work.check_fleets, ("migrations",)),
        ("alerts", work.check_alerts, ("migrations",)),
    ]


def notes_of(check: Check) -> list[Note]:
    """A check ends with what to say if all is well, which any complaint replaces."""
    notes: list[Note] = []
    try:
        notes.extend(check())
    except Exception as error:  # A broken installation is what it is for, so it must go on.
        summary = f"The check failed with {type(error).__name__}: {cause(error)}"
        notes.append(problem(summary, "Fix that, and run `tailwatch doctor` again."))
    return [note for note in notes if note.status != Status.OK] or notes


def _is_broken(notes: list[Note]) -> bool:
    return any(note.status == Status.PROBLEM for note in notes)
